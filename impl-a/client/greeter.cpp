#include "client/greeter.hpp"

#include "base/text.hpp"
#include "protocol/names.hpp"

namespace objwire::client {
namespace {

using namespace protocol;

constexpr std::chrono::minutes kNoExtensionsMemory{5};

Request control_request(const Control& message) {
  return {"POST", {kControlPath}, {{"content-type", kControlType}}, encode_control(message)};
}

Result<Control> control_answer(Response& response) {
  const std::string type = find_header(response.head.headers, "content-type").value_or("");
  if (to_lower(trim(cut(type, ';').first)) != kControlType) return response.error();
  const std::string body = TRY(response.read_text(kMaxControlSize));
  auto answer = parse_control(body);
  if (!answer || (response.head.status != 200 && !std::holds_alternative<Refusal>(*answer))) {
    return fail(ErrorKind::protocol, "the server's control answer is not valid");
  }
  return answer;
}

ControlChannel channel_to(Remote& remote) {
  return [&remote](const Control& message, const std::string& instance, const Credentials& credentials,
                   const Deadline& deadline, std::uint64_t work) -> Result<Control> {
    Request request = control_request(message);
    request.work = work;
    request.headers.emplace_back(kInstanceHeader, instance);
    Response response = TRY(remote.send(request, credentials, deadline));
    return control_answer(response);
  };
}

}  // namespace

Result<std::shared_ptr<Session>> Greeter::session(const Credentials& credentials, const Deadline& deadline) {
  if (!wanted_.hello) return nullptr;
  const auto turn = TRY(turn_.take(deadline));
  if (access_key_ == credentials.access_key && (session_ ? !session_->ended : Clock::now() < ask_again_)) {
    return session_;
  }
  Response response = TRY(remote_.send(control_request(Hello{{kVersion}, kAgent}), credentials, deadline));
  const int status = response.head.status;
  if (status == 408 || status == 429 || (status >= 500 && status != 501)) return response.error();
  const auto answer = control_answer(response);
  if (!answer && answer.error().kind != ErrorKind::s3 && answer.error().kind != ErrorKind::protocol) {
    return answer.error();
  }
  const auto* welcome = answer ? std::get_if<Welcome>(&*answer) : nullptr;
  const bool offered = welcome && welcome->version == kVersion && offer_in(*welcome, wanted_).features.hello;
  access_key_ = credentials.access_key;
  session_ = offered ? std::make_shared<Session>(channel_to(remote_), *welcome, wanted_) : nullptr;
  ask_again_ = Clock::now() + kNoExtensionsMemory;
  return session_;
}

void Greeter::close(const Credentials& credentials) {
  if (session_) session_->disconnect_all(credentials);
}

}  // namespace objwire::client
