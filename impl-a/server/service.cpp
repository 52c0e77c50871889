#include "server/service.hpp"

namespace objwire::server {

void Service::report(const RequestRecord& record) {
  metrics.count(record);
  try {
    if (config.observe) config.observe(record);
  } catch (const std::exception& exception) {
    if (config.log) config.log(fmt::format("the observe callback threw an exception: {}", exception.what()));
  } catch (...) {
    if (config.log) config.log("the observe callback threw an exception");
  }
}

}  // namespace objwire::server
