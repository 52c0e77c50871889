#include "steps/channel.hpp"

#include <fmt/format.h>

#include "bindings/cuobject/token.hpp"
#include "wire/text.hpp"

namespace objwire::run {
namespace {

using Flaw = vector::WindowSpec::Flaw;

std::string edited(const wire::Token& token, const vector::TokenEdit& edit) {
  const std::string valid = wire::to_text(token);
  std::vector<std::string_view> fields = wire::split(valid, ':');
  for (std::size_t position = 0; position < edit.replacements.size(); ++position) {
    if (edit.replacements[position]) fields[position] = *edit.replacements[position];
  }
  std::string text = fmt::format("{}", fmt::join(fields, ":"));
  if (edit.long_form) text += fmt::format(":{:016x}:{:016x}", token.segments[0].address, token.segments[0].length);
  return reworded(edit.upper_case ? trace::upper(text) : text, edit);
}

class TextChannel final : public Channel {
 public:
  TextChannel(Lab& lab, const vector::WindowSpec& window) : end_(lab, window) {}

  std::uint32_t offer(trace::Request& request, const std::vector<trace::Segment>& segments,
                      const TokenOptions& options) override {
    wire::Token token{.dc = end_.address, .segments = segments};
    wire::add_token(request, edited(token, options.token.edit));
    token.segments[0].length /= 2;
    if (options.token.edit.twice) wire::add_token(request, token);
    return end_.address.number;
  }

 private:
  DcEnd end_;
};

}  // namespace

std::unique_ptr<Channel> open_text_channel(Lab& lab, const vector::WindowSpec& window) {
  return std::make_unique<TextChannel>(lab, window);
}

DcEnd::DcEnd(Lab& lab, const vector::WindowSpec& window) {
  if (lab.devices.empty()) {
    const std::string host = io::Socket::connect(*lab.endpoint, lab.answer_deadline()).local_host();
    address.gid = wire::parse_gid(host).value_or(wire::Gid{});
    return;
  }
  const auto& device = lab.devices.at(window.device);
  address = as_named(target.emplace(device, family_for(*device, window), access_for(window)).address(), window, 0);
  if (window.flaw == Flaw::dead_target) target.reset();
}

wire::QueuePairAddress as_named(wire::QueuePairAddress address, const vector::WindowSpec& window, std::uint32_t seed) {
  constexpr std::uint16_t last_unicast_lid = 0xbfff;
  address.global = address.global || window.global;
  if (window.flaw != Flaw::unreachable) return address;
  if (address.lid != 0) {
    address.lid = last_unicast_lid;
    return address;
  }
  address.gid[13] = static_cast<std::uint8_t>(~(seed >> 16U) | 0x80U);
  address.gid[14] = static_cast<std::uint8_t>(~(seed >> 8U));
  address.gid[15] = static_cast<std::uint8_t>(~seed & 0xfeU);
  return address;
}

io::Family family_for(const io::Device& device, const vector::WindowSpec& window) {
  return window.ipv6 || !device.address(io::Family::ipv4) ? io::Family::ipv6 : io::Family::ipv4;
}

io::RemoteAccess access_for(const vector::WindowSpec& window) {
  return window.flaw == Flaw::closed_target ? io::RemoteAccess::none : io::RemoteAccess::both;
}

std::string reworded(const std::string& text, const vector::TokenEdit& edit) {
  return edit.literal.value_or(edit.prefix + text.substr(0, edit.truncate.value_or(text.size())) + edit.suffix);
}

}  // namespace objwire::run
