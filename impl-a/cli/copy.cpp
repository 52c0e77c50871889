// `get` and `put`.
#include "base/text.hpp"
#include "cli/trees.hpp"

namespace objwire::cli {
namespace {

// With --recursive the key is a folder, which may be the whole bucket.
Result<ObjectName> name_in(const CopyOptions& options) {
  constexpr std::string_view kScheme = "s3://";
  if (options.recursive && (options.file == "-" || options.file.empty())) {
    return fail(ErrorKind::invalid_argument, "--recursive needs a directory");
  }
  if (options.url.starts_with(kScheme)) {
    const auto [bucket, key] = cut(std::string_view(options.url).substr(kScheme.size()), '/');
    ObjectName name{std::string(bucket), std::string(key)};
    if (options.recursive && !key.empty() && !key.ends_with('/')) name.key += '/';
    if (!bucket.empty() && (options.recursive || !key.empty())) return name;
  }
  return fail(ErrorKind::invalid_argument, "expected s3://BUCKET/KEY, but got '{}'", printable(options.url));
}

}  // namespace

Result<void> get(const CopyOptions& options) {
  const ObjectName name = TRY(name_in(options));
  const auto copier = TRY(Copier::create(options));
  if (options.recursive) return get_tree(*copier, options, name);
  const Report report = TRY(copier->get(name, options.file));
  if (options.quiet) return {};
  if (options.verify && options.range.empty() && !report.verified && report.bytes() > 0) {
    copier->progress.print("the bytes were not verified, because the server gave no checksum that can be checked");
  }
  copier->progress.print(fmt::format("got {}: {}", options.url, summary(report)));
  return {};
}

Result<void> put(const CopyOptions& options) {
  const ObjectName name = TRY(name_in(options));
  const auto copier = TRY(Copier::create(options));
  if (options.recursive) return put_tree(*copier, options, name);
  if (name.key.ends_with('/')) {
    copier->progress.print(fmt::format(
        "objwire-a: warning: the key is '{}' itself. The file's name is not added to it.", printable(name.key)));
  }
  const Report report = TRY(copier->put(options.file, name));
  if (!options.quiet) copier->progress.print(fmt::format("put {}: {}", options.url, summary(report)));
  return {};
}

}  // namespace objwire::cli
