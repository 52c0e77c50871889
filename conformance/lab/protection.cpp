#include "lab/protection.hpp"

#include <ctime>

#include "wire/digest.hpp"
#include "wire/s3.hpp"
#include "wire/text.hpp"

namespace objwire::run {

trace::Headers encryption_headers(Encryption encryption) {
  if (encryption == Encryption::none) return {};
  if (encryption == Encryption::server_key) return {{{"x-amz-server-side-encryption", "AES256"}}};
  const std::string key = "objwire: a 32-byte key for tests";
  const std::string prefix(wire::customer_key_prefix);
  return {{{prefix + "algorithm", "AES256"},
           {prefix + "key", wire::base64(key)},
           {prefix + "key-md5", wire::checksum("md5", trace::Content(key))}}};
}

trace::Headers retention_headers() {
  const std::time_t until = std::time(nullptr) + 120;
  std::tm parts{};
  char date[32];
  std::strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&until, &parts));
  return {{{"x-amz-object-lock-mode", "GOVERNANCE"}, {"x-amz-object-lock-retain-until-date", date}}};
}

}  // namespace objwire::run
