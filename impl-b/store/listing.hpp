// ListObjects, in both its versions, and ListMultipartUploads.
#pragma once

#include "store/multipart.hpp"

namespace b {

using Objects = std::map<std::string, std::shared_ptr<const Object>>;
using Uploads = std::map<std::string, MultipartUpload>;  ///< By id.

Response list_objects(const Objects& objects, const Request& request);
Response list_uploads(const Uploads& uploads, const Request& request);

/// The parameter `name`, such as max-keys, cut to the 1,000 entries that a page can have.
uint64_t page_size(const Request& request, const std::string& name);

}  // namespace b
