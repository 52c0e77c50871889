// What a server's S3 can do without a token. A case that needs more than that says nothing about RDMA, and is skipped.
#pragma once

#include <map>
#include <set>
#include <string>

#include "lab/lab.hpp"

namespace objwire::run {

struct S3Feature {
  enum class Kind {
    multipart_upload,
    replaced_part,
    sparse_parts,
    range,
    suffix_range,
    part_number,
    part_number_check,
    get_if_match,
    get_if_none_match,
    put_if_match,
    put_if_none_match,
    checksum,
    checksum_check,
    part_checksum_check,
    copy,
    tagging,
    bucket_check,
    upload_check,
    key_with_final_slash,
    versions,
    public_bucket,
    object_lock,
    customer_key,
    server_key,
    presigned_url,
    second_credential,
  };
  Kind kind;
  std::string algorithm;  // It is set if the subject is a checksum.

  /// Whether Core's operations need this feature.
  bool is_needed_by_core() const { return kind == Kind::multipart_upload || kind == Kind::range; }
  auto operator<=>(const S3Feature&) const = default;
};

/// Tries each feature with plain requests. Returns those that the server lacks, each with a sentence that says what
/// it did instead.
std::map<S3Feature, std::string> survey_s3(Lab& lab, const std::set<S3Feature>& features);

}  // namespace objwire::run
