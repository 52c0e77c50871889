// The operations. Each gets an authenticated and authorised exchange, and either responds or returns an error.
#pragma once

#include "server/exchange.hpp"

namespace objwire::server {

/// Stored with an object that came from a multipart upload, and never sent. It holds the upload's id.
inline constexpr const char* kUploadIdHeader = "x-objwire-upload-id";

/// Authenticates the request, and runs the operation that it asks for.
Result<void> route(Exchange& exchange);

Result<void> control(Exchange& exchange);

Result<void> list_buckets(Exchange& exchange);
Result<void> create_bucket(Exchange& exchange);
Result<void> head_bucket(Exchange& exchange);
Result<void> delete_bucket(Exchange& exchange);
Result<void> get_bucket_location(Exchange& exchange);
Result<void> list_objects(Exchange& exchange);

/// Also HeadObject.
Result<void> get_object(Exchange& exchange);
Result<void> put_object(Exchange& exchange);
Result<void> delete_object(Exchange& exchange);
Result<void> delete_objects(Exchange& exchange);

Result<void> create_upload(Exchange& exchange);
Result<void> upload_part(Exchange& exchange);
Result<void> complete_upload(Exchange& exchange);
Result<void> abort_upload(Exchange& exchange);
Result<void> list_parts(Exchange& exchange);
Result<void> list_uploads(Exchange& exchange);

/// The request headers that are stored with an object. Fails with 400 if they are too large.
Result<Headers> metadata_in(const Exchange& exchange);
/// An Owner or Initiator. Storage keeps no owners, so it names the account that asks.
protocol::Xml account_element(const char* name, const Exchange& exchange);
/// From ?partNumber=. Fails with 400.
Result<std::uint32_t> part_number_in(const Exchange& exchange);

}  // namespace objwire::server
