#include "run/saved/secrets.hpp"

#include <algorithm>
#include <vector>

#include "wire/sigv4.hpp"
#include "wire/text.hpp"

namespace objwire::saved {
namespace {

constexpr std::string_view mask_label = "[secret]";
constexpr std::size_t nowhere = std::string::npos;
constexpr std::size_t signature_size = 64;
// A message may have been cut inside a secret. This much of either end counts as the secret.
constexpr std::size_t telling_part = 16;

void overwrite(std::string& text, std::size_t at, std::size_t length) {
  if (length < mask_label.size()) return;
  text.replace(at, length, std::string(mask_label) + std::string(length - mask_label.size(), '*'));
}

void mask_secret(std::string& text, const std::string& secret) {
  const std::size_t part = std::min(secret.size(), telling_part);
  const std::string_view head = std::string_view(secret).substr(0, part);
  for (std::size_t at = text.find(head); at != nowhere; at = text.find(head, at + part)) {
    const auto end = std::ranges::mismatch(secret, std::string_view(text).substr(at)).in1;
    overwrite(text, at, end - secret.begin());
  }
  const std::string_view tail = std::string_view(secret).substr(secret.size() - part);
  for (std::size_t at = text.find(tail); at != nowhere; at = text.find(tail, at + part)) {
    const std::string_view so_far = std::string_view(text).substr(0, at + part);
    const auto start = std::mismatch(secret.rbegin(), secret.rend(), so_far.rbegin(), so_far.rend()).first;
    const std::size_t length = start - secret.rbegin();
    overwrite(text, at + part - length, length);
  }
}

// These are in Authorization headers, presigned URLs, aws-chunked bodies, S3's error bodies and servers' logs.
void mask_labelled(std::string& text) {
  constexpr std::string_view encoded = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=%_-";
  const std::string lowered = trace::lower(text);
  for (const std::string_view label :
       {"signature=", "signature%3d", "signature:", "<signatureprovided>", "security-token=", "security-token:"}) {
    for (std::size_t at = lowered.find(label); at != nowhere; at = lowered.find(label, at + 1)) {
      const std::size_t start = std::min(text.find_first_not_of(' ', at + label.size()), text.size());
      const std::size_t end = std::min(text.find_first_not_of(encoded, start), text.size());
      if (end - start >= telling_part) overwrite(text, start, end - start);
    }
  }
}

// As in the CanonicalRequestBytes of S3's answer to a wrong signature.
std::string spaced_hex(std::string_view bytes) {
  std::string text;
  for (const char& byte : bytes) text += (text.empty() ? "" : " ") + wire::hex({&byte, 1});
  return text;
}

// The words of a shell command, without their quotes. An equals sign ends a word too.
std::vector<std::string> command_words(const std::string& command) {
  std::vector<std::string> words(1);
  for (const char c : command) {
    if (std::string_view(" \t\n=;'\"").find(c) == nowhere) {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

bool names_secret(const std::string& word) {
  const std::string name = wire::replace_all(trace::lower(word), "_", "-");
  for (const char* ending : {"secret", "secret-key", "secretkey", "secret-access-key", "password", "session-token"}) {
    if (name.ends_with(ending)) return true;
  }
  return false;
}

}  // namespace

void Secrets::add(const std::string& secret) {
  if (secret.size() < shortest_secret || secrets_.contains(secret)) return;
  secrets_.insert({secret, wire::percent_encode(secret), wire::replace_all(secret, "/", "\\/"), spaced_hex(secret)});
}

void Secrets::add_from_command(const std::string& command) {
  const std::vector<std::string> words = command_words(command);
  for (std::size_t index = 1; index < words.size(); ++index) {
    const std::string& value = words[index];
    const bool is_literal = !value.starts_with('$') && !value.starts_with("--");
    // A word that starts with $ uses a variable, and does not set it.
    if (is_literal && !words[index - 1].starts_with('$') && names_secret(words[index - 1])) add(value);
  }
}

void Secrets::add_from_headers(const trace::Headers& headers) {
  for (const auto& [name, value] : headers.fields) {
    const std::string header = trace::lower(name);
    if (header == "authorization") {
      const auto parsed = wire::parse_authorization({.headers = {{{name, value}}}});
      // Every other scheme has its proof at the end.
      const std::string proof =
          parsed ? parsed->signature : value.substr(value.find_last_of(" :=", value.size() - 3) + 1);
      if (parsed && proof.size() == signature_size) {
        signatures_.insert(proof);
      } else {
        add(proof);
      }
    } else if (header == "x-amz-security-token" || header == "x-amz-s3session-token" ||
               header == "proxy-authorization" || header.ends_with("-customer-key")) {
      add(value);
    } else if (header == "cookie" || header == "set-cookie") {
      for (const std::string_view cookie : wire::split(value, ';')) {
        add(std::string(cookie.substr(cookie.find('=') + 1)));
        // The rest of a Set-Cookie is its attributes.
        if (header == "set-cookie") break;
      }
    }
  }
}

std::string Secrets::masked(std::string text) const {
  if (text.size() < shortest_secret) return text;
  for (const std::string& secret : secrets_) mask_secret(text, secret);
  mask_labelled(text);
  std::size_t digits = 0;
  for (std::size_t end = 1; end <= text.size(); ++end) {
    const char c = text[end - 1];
    digits = (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f') ? digits + 1 : 0;
    if (digits < signature_size) continue;
    const std::size_t start = end - signature_size;
    if (signatures_.contains(std::string_view(text).substr(start, signature_size)))
      overwrite(text, start, signature_size);
  }
  return text;
}

std::string with_short_masks(std::string text) {
  for (std::size_t at = text.find(mask_label); at != nowhere; at = text.find(mask_label, at)) {
    at += mask_label.size();
    text.erase(at, text.find_first_not_of('*', at) - at);
  }
  return text;
}

std::string shown_command(const std::string& command) {
  Secrets secrets;
  secrets.add_from_command(command);
  return with_short_masks(secrets.masked(command));
}

}  // namespace objwire::saved
