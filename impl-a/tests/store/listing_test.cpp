// Listings from the index: what they hold, and what they cost.
#include <fstream>
#include <set>
#include <thread>

#include "objwire/storage.hpp"
#include "support.hpp"

namespace objwire::test {
namespace {

struct IndexedStore {
  TempDirectory root;
  std::shared_ptr<Storage> storage;

  IndexedStore() {
    reopen();
    must(storage->create_bucket("b"));
  }
  void reopen() {
    storage.reset();
    storage = must(open_directory({.root = root.path, .sync = false, .index_memory = 64 * kKiB}));
  }
  void lose_index() {
    storage.reset();
    REQUIRE(std::filesystem::remove(root.path + "/index.db"));
    reopen();
  }
  void put(const std::string& key) const { must(must(storage->create({"b", key}))->commit({key}, nullptr)); }

  // The names in a page, in order, and then "..." if it is truncated.
  std::vector<std::string> page(const ListQuery& query) const {
    const Listing listing = must(storage->list("b", query));
    std::vector<std::string> names = listing.common_prefixes;
    for (const ObjectInfo& object : listing.objects) names.push_back(object.key);
    std::ranges::sort(names);
    if (listing.truncated) names.emplace_back("...");
    return names;
  }
};

std::vector<std::string> expected_page(const std::set<std::string>& keys, const ListQuery& query) {
  std::set<std::string> names;
  for (const std::string& key : keys) {
    if (!key.starts_with(query.prefix)) continue;
    const auto at = query.delimiter.empty() ? key.npos : key.find(query.delimiter, query.prefix.size());
    const std::string name = at == key.npos ? key : key.substr(0, at + query.delimiter.size());
    if (name > query.after) names.insert(name);
  }
  std::vector<std::string> page(names.begin(), names.end());
  if (page.size() > query.limit) {
    page.resize(query.limit);
    page.emplace_back("...");
  }
  return page;
}

// How many times this thread has read from a file, be that an object's or the index.
std::uint64_t read_calls() {
  std::ifstream counters("/proc/thread-self/io");
  std::uint64_t value = 0;
  for (std::string name; counters >> name >> value;) {
    if (name == "syscr:") return value;
  }
  FAIL("the kernel does not count reads");
  return 0;
}

}  // namespace

TEST_CASE_FIXTURE(IndexedStore, "any page is right, from the index and from a scan") {
  std::mt19937 random(1);
  const auto text = [&](std::size_t least, std::size_t most) {
    std::string bytes(least + random() % (most - least + 1), '\0');
    for (char& byte : bytes) byte = std::array{'\0', '/', '0', 'a', '\xff'}[random() % 5];
    return bytes;
  };
  std::set<std::string> keys;
  for (int round = 0; round < 1000; ++round) {
    const std::string key = text(1, 4);
    if (random() % 3 == 0) {
      must(storage->remove({"b", key}));
      keys.erase(key);
    } else {
      put(key);
      keys.insert(key);
    }
    if (round % 50 == 0) round % 100 == 0 ? lose_index() : reopen();
    const ListQuery query{text(0, 1), text(0, 2), text(0, 3), random() % 20};
    REQUIRE(page(query) == expected_page(keys, query));
  }
}

TEST_CASE_FIXTURE(IndexedStore, "a key that is stored while the index is rebuilt is not lost") {
  std::set<std::string> keys;
  for (int round = 0; round < 10; ++round) {
    lose_index();
    std::jthread writer([&] {
      for (int number = 0; number < 50; ++number) put(*keys.insert(fmt::format("{} {}", number, round)).first);
    });
    page({});
    writer.join();
    REQUIRE(page({}) == expected_page(keys, {}));
  }
}

TEST_CASE_FIXTURE(IndexedStore, "a page costs the same in a bucket that is twenty times as large") {
  const std::vector<ListQuery> queries{{.limit = 10},
                                       {.after = "15/", .limit = 10},
                                       {.prefix = "19/", .limit = 10},
                                       {.delimiter = "/", .limit = 10},
                                       {.prefix = "none"}};
  const auto costs = [&](int keys_per_folder) {
    for (int key = 0; key < 20 * keys_per_folder; ++key) put(fmt::format("{}/{}", 10 + key % 20, key));
    // The one scan that follows the loss of the index is all that depends on the size, even across a restart.
    lose_index();
    page({});
    std::vector<std::uint64_t> reads;
    for (const ListQuery& query : queries) {
      reopen();
      const std::uint64_t before = read_calls();
      page(query);
      reads.push_back(read_calls() - before);
    }
    return reads;
  };
  const auto small = costs(12);
  const auto large = costs(240);
  CHECK(small[0] >= 10);
  // Each entry may lie on another page of the index.
  for (std::size_t i = 0; i < queries.size(); ++i) CHECK(large[i] <= small[i] + 12);
}

}  // namespace objwire::test
