#include "protocol/listing.hpp"

#include <algorithm>

#include "base/calendar.hpp"
#include "base/text.hpp"
#include "protocol/xml.hpp"

namespace objwire::protocol {
namespace {

Result<std::string> key_in(std::string text, bool encoded) {
  if (!encoded) return text;
  std::ranges::replace(text, '+', ' ');
  if (auto key = percent_decode(text)) return std::move(*key);
  return fail(ErrorKind::protocol, "the server's listing has a key with a bad escape: '{}'", printable(text));
}

}  // namespace

Result<ListPage> parse_list_page(std::string_view body) {
  const auto document = Xml::parse(body);
  if (!document || document->name != "ListBucketResult") {
    return fail(ErrorKind::protocol, "expected a ListBucketResult from the server");
  }
  const bool encoded = document->field("EncodingType") == "url";
  ListPage page;
  for (const Xml& entry : document->children) {
    if (entry.name == "CommonPrefixes") page.common_prefixes.push_back(TRY(key_in(entry.field("Prefix"), encoded)));
    if (entry.name != "Contents") continue;
    const auto size = parse_number(entry.field("Size"));
    if (!size) return fail(ErrorKind::protocol, "the server's listing has an object with no size");
    const std::string seconds = entry.field("LastModified").substr(0, std::string_view("2013-05-24T00:00:00").size());
    const auto modified = parse_time(seconds + ".000Z", TimeFormat::iso);
    page.objects.push_back(
        {TRY(key_in(entry.field("Key"), encoded)), *size, entry.field("ETag"), modified.value_or(WallTime{})});
  }
  if (document->field("IsTruncated") != "true") return page;
  page.continuation = document->field("NextContinuationToken");
  if (page.continuation.empty())
    return fail(ErrorKind::protocol, "the server's listing is cut short, with no way to go on");
  return page;
}

}  // namespace objwire::protocol
