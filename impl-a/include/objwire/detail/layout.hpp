// Where the parts of a queue lie in its memory. Nothing in this folder is part of the interface.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define OBJWIRE_ANYWHERE __host__ __device__
#else
#define OBJWIRE_ANYWHERE
#endif

namespace objwire::detail {

static_assert(std::endian::native == std::endian::little, "a ring's numbers are little-endian");

using Word = std::uint64_t;

/// As in spec/queue.md.
struct Entry {
  Word offset;
  Word at;
  std::uint32_t length;
  std::uint32_t object;
  Word ticket;
};
inline constexpr Word kTailAt = 0;
inline constexpr Word kEndAt = 64;
inline constexpr Word kEntriesAt = 128;
OBJWIRE_ANYWHERE constexpr Word completions_at(Word entries) { return kEntriesAt + entries * sizeof(Entry); }
OBJWIRE_ANYWHERE constexpr Word ring_size(Word entries) { return completions_at(entries) + entries * sizeof(Word); }

/// Why a queue has ended. The first three are the server's values of End.
enum Ending : Word { kOpen, kExpired, kBadTail, kStopped, kClosed, kLate };

/// In place of the size of an object that is not readable.
inline constexpr Word kUnreadable = ~Word{0};

struct CacheLine {
  Word users;  ///< A count of readers, and a bit for the writer.
  Word key;    ///< The block's number plus 1, or 0 if the line is empty.
  Word object;
};

/// The server can reach only the rings and their blocks.
struct Layout {
  Word* ending;
  Word* sizes;
  Word* counters;  ///< For each ring, its next ticket and then the times that each slot has been given back.
  CacheLine* lines;
  std::byte* ring_memory;
  std::byte* blocks;
  std::byte* cached;
  Word ring_stride;
  Word timeout_ns;
  std::uint32_t objects;
  std::uint32_t rings;
  std::uint32_t entries;
  std::uint32_t block_size;
  std::uint32_t cache_blocks;
  bool on_device;
};

/// A program's kernels have this folder's layout compiled into them. The version is part of the name of the function
/// that hands them a queue, so a program and a library that disagree do not link. Raise it with any change here.
template <int kVersion>
struct LayoutVersion {};
using CurrentLayout = LayoutVersion<1>;
static_assert(sizeof(Layout) == 96 && sizeof(Entry) == 32 && sizeof(CacheLine) == 24, "raise the layout's version");

/// Keeps a ring's next ticket, which every reader changes, in a cache line of its own.
inline constexpr Word kTicketWords = 16;

}  // namespace objwire::detail
