// What the servers' overrides share.
#pragma once

#include "mutants/tables.hpp"
#include "peers/server/exchange.hpp"

namespace objwire::mutants {

using peers::Exchange;
using peers::Refusal;
using peers::refuse;
using peers::Transfer;
using wire::TokenKind;

/// State that the hooks of one server share.
template <class Value>
class Shared {
 public:
  Value get() const {
    const std::lock_guard lock(cell_->mutex);
    return cell_->value;
  }
  /// Returns the old value.
  Value exchange(Value value) const {
    const std::lock_guard lock(cell_->mutex);
    return std::exchange(cell_->value, std::move(value));
  }

 private:
  struct Cell {
    std::mutex mutex;
    Value value{};
  };
  std::shared_ptr<Cell> cell_ = std::make_shared<Cell>();
};

inline bool has_token(const Exchange& x) { return x.request.headers.has(wire::token_header); }
std::string token_text(const Exchange& x);
bool served_get(const Exchange& x, const Response& response);
bool served_put(const Exchange& x, const Response& response);
bool has_failed(const Transfer& transfer);

/// Runs one more transfer, and says whether it succeeded.
bool run_extra_transfer(Exchange& x, Transfer transfer);
/// Runs a transfer of WRITEs, but does not wait for its last batch. Over DC, `transfer.channel` is then the initiator,
/// and that batch can take effect for as long as the caller keeps the initiator.
void run_without_last_wait(Exchange& x, Transfer& transfer);
/// Zeroes the first bytes of the window, if there is one.
void clear_start(Exchange& x);
/// Whether this response has the payload in its HTTP body because the GET's window is too small.
bool is_too_small(const Exchange& x, const Response& response);
/// Turns such an answer into a success with as many bytes as fit, and says whether it did.
bool send_what_fits(Exchange& x, Response& response);
/// Stores these bytes as the request's object or part.
void commit(Exchange& x, Content bytes);
/// Rejects a transfer with this S3 error while `most` others are running.
void limit_transfers(ServerPolicy& policy, int most, unsigned status, const char* code);

}  // namespace objwire::mutants
