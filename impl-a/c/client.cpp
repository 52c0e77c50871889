// The complete client's part of objwire/objwire.h.
#include "c/call.hpp"
#include "profile/profile.hpp"

using namespace objwire;

struct objwire_client {  // NOLINT(readability-identifier-naming): the name is C's
  std::mutex mutex;
  Credentials credentials;
  std::optional<Client> client;
};

struct objwire_queue {  // NOLINT(readability-identifier-naming): the name is C's
  Queue queue;
};

namespace {

using c::guard;
using c::require;
using c::string_of;
using c::whole;

constexpr unsigned kClientFlags =
    OBJWIRE_CLIENT_NO_FALLBACK | OBJWIRE_CLIENT_ASSUME_SUPPORT | OBJWIRE_CLIENT_VIRTUAL_HOST | OBJWIRE_CLIENT_CORE_ONLY;

Result<Credentials> import_credentials(const objwire_credentials* given) {
  TRY(require(given));
  TRY(require(given->access_key, given->secret_key));
  return Credentials{given->access_key, given->secret_key, string_of(given->session_token)};
}

template <typename Setting, typename Given>
void set_unless_zero(Setting& setting, Given given) {
  if (given != 0) setting = Setting(given);
}

Result<ClientConfig> import_config(const objwire_client_config& from, const Profile& profile) {
  if ((from.flags & ~kClientFlags) != 0)
    return fail(ErrorKind::invalid_argument, "the flags {:#x} are not all known", from.flags);
  ClientConfig config{.endpoint = from.endpoint ? from.endpoint : profile.endpoint,
                      .region = from.region ? from.region : profile.region,
                      .ca_file = string_of(from.ca_file),
                      .fallback = (from.flags & OBJWIRE_CLIENT_NO_FALLBACK) == 0,
                      .assume_support = (from.flags & OBJWIRE_CLIENT_ASSUME_SUPPORT) != 0,
                      .virtual_host = (from.flags & OBJWIRE_CLIENT_VIRTUAL_HOST) != 0};
  if (config.endpoint.empty())
    return fail(ErrorKind::invalid_argument, "there is no endpoint: give one, or set AWS_ENDPOINT_URL");
  config.rdma = TRY(c::import_rdma(from.rdma));
  config.extensions.hello = (from.flags & OBJWIRE_CLIENT_CORE_ONLY) == 0;
  set_unless_zero(config.part_size, from.part_size);
  set_unless_zero(config.timeout, from.timeout_ms);
  set_unless_zero(config.max_attempts, profile.max_attempts.value_or(0));
  set_unless_zero(config.max_attempts, from.max_attempts);
  set_unless_zero(config.parallel, from.parallel);
  set_unless_zero(config.max_calls, from.max_calls);
  if (from.log) config.log = [log = from.log, user = from.user](const std::string& line) { log(user, line.c_str()); };
  return config;
}

Result<GetRequest> import_get(const objwire_get_request& from) {
  Headers headers = TRY(c::import_headers(from.headers));
  return GetRequest{{string_of(from.bucket), string_of(from.key)},
                    c::import_range(from.range),
                    from.part_number,
                    string_of(from.version_id),
                    std::move(headers),
                    from.verify != 0};
}

ObjectVersion import_object(const objwire_object& from) {
  return {{string_of(from.bucket), string_of(from.key)}, string_of(from.version_id), string_of(from.if_match)};
}

Result<std::vector<ObjectVersion>> import_objects(const objwire_object* objects, std::size_t count) {
  std::vector<ObjectVersion> own;
  for (const objwire_object& object : TRY(c::array_of(objects, count))) own.push_back(import_object(object));
  return own;
}

Result<std::vector<Read>> import_reads(const objwire_read* reads, std::size_t count) {
  std::vector<Read> own;
  own.reserve(count);
  for (const objwire_read& read : TRY(c::array_of(reads, count)))
    own.push_back({read.offset, read.at, read.length, read.object});
  return own;
}

}  // namespace

objwire_error* objwire_client_create(const objwire_client_config* config, objwire_client** client) {
  return guard([&]() -> Result<void> {
    TRY(require(client));
    const objwire_client_config from = TRY(whole(config));
    auto profile = load_profile(string_of(from.profile));
    if (!profile && from.credentials && !from.profile) profile = profile_from_environment();
    if (!profile) return profile.error();
    auto self = std::make_unique<objwire_client>();
    self->credentials = TRY(from.credentials ? import_credentials(from.credentials) : profile->keys());
    ClientConfig settings = TRY(import_config(from, *profile));
    settings.credentials = [own = self.get()]() -> Result<Credentials> {
      const std::lock_guard lock(own->mutex);
      return own->credentials;
    };
    self->client = TRY(Client::create(std::move(settings)));
    *client = self.release();
    return {};
  });
}

void objwire_client_free(objwire_client* client) { delete client; }

objwire_error* objwire_client_set_credentials(objwire_client* client, const objwire_credentials* credentials) {
  return guard([&]() -> Result<void> {
    TRY(require(client));
    const std::lock_guard lock(client->mutex);
    client->credentials = TRY(import_credentials(credentials));
    return {};
  });
}

objwire_error* objwire_register_buffer(objwire_client* client, const objwire_buffer* buffer) {
  return guard([&]() -> Result<void> {
    TRY(require(client, buffer));
    return client->client->register_buffer(TRY(c::import_buffer(*buffer)));
  });
}

objwire_error* objwire_deregister_buffer(objwire_client* client, const objwire_buffer* buffer) {
  return guard([&]() -> Result<void> {
    TRY(require(client, buffer));
    return client->client->deregister_buffer(TRY(c::import_buffer(*buffer)));
  });
}

objwire_error* objwire_get(objwire_client* client, const objwire_get_request* request,
                           const objwire_call_options* options, objwire_call** call) {
  return guard([&]() -> Result<void> {
    TRY(require(client, request));
    const objwire_get_request from = TRY(whole(request));
    const GetRequest get = TRY(import_get(from));
    Destination to = TRY(c::import_buffer(from.to));
    if (from.write) to = c::import_writer(from.write, from.user);
    return objwire_call::start(options, call, std::bind_front(&Client::start_get, &*client->client, get, to));
  });
}

objwire_error* objwire_put(objwire_client* client, const objwire_put_request* request,
                           const objwire_call_options* options, objwire_call** call) {
  return guard([&]() -> Result<void> {
    TRY(require(client, request));
    const objwire_put_request from = TRY(whole(request));
    PutRequest put{.name = {string_of(from.bucket), string_of(from.key)},
                   .checksum_value = string_of(from.checksum_value)};
    put.headers = TRY(c::import_headers(from.headers));
    put.checksum = TRY(c::import_checksum(from.checksum));
    Origin origin = TRY(c::import_buffer(from.from));
    if (from.read) origin = Source{from.from.size, c::import_reader(from.read, from.user)};
    return objwire_call::start(options, call, std::bind_front(&Client::start_put, &*client->client, put, origin));
  });
}

objwire_error* objwire_head(objwire_client* client, const objwire_get_request* request,
                            const objwire_call_options* options, objwire_call** call) {
  return guard([&]() -> Result<void> {
    TRY(require(client, request));
    const objwire_get_request from = TRY(whole(request));
    const GetRequest head = TRY(import_get(from));
    return objwire_call::start(options, call, std::bind_front(&Client::start_head, &*client->client, head));
  });
}

objwire_error* objwire_list(objwire_client* client, const objwire_list_request* request,
                            const objwire_call_options* options, objwire_call** call) {
  return guard([&]() -> Result<void> {
    TRY(require(client, request));
    const objwire_list_request from = TRY(whole(request));
    ListRequest list{string_of(from.bucket), string_of(from.prefix), string_of(from.delimiter),
                     string_of(from.continuation)};
    set_unless_zero(list.limit, std::min<std::uint64_t>(from.limit, list.limit));
    return objwire_call::start(options, call, std::bind_front(&Client::start_list, &*client->client, list));
  });
}

objwire_error* objwire_delete(objwire_client* client, const objwire_object* object, const objwire_call_options* options,
                              objwire_call** call) {
  return guard([&]() -> Result<void> {
    TRY(require(client, object));
    return objwire_call::start(options, call,
                               std::bind_front(&Client::start_remove, &*client->client, import_object(*object)));
  });
}

objwire_error* objwire_read_batch(objwire_client* client, const objwire_batch_request* request,
                                  const objwire_call_options* options, objwire_call** call) {
  return guard([&]() -> Result<void> {
    TRY(require(client, request));
    const objwire_batch_request from = TRY(whole(request));
    BatchRequest batch;
    batch.objects = TRY(import_objects(from.objects, from.object_count));
    batch.reads = TRY(import_reads(from.reads, from.read_count));
    const Buffer to = TRY(c::import_buffer(from.to));
    return objwire_call::start(options, call, [&](CallOptions own, Client::Completion completion) {
      return client->client->start_read_batch(std::move(batch), to, std::move(own), std::move(completion));
    });
  });
}

objwire_error* objwire_queue_open(objwire_client* client, const objwire_queue_config* config, objwire_queue** queue) {
  return guard([&]() -> Result<void> {
    TRY(require(client, config, queue));
    const objwire_queue_config from = TRY(whole(config));
    QueueOptions options{.cache_blocks = from.cache_blocks};
    set_unless_zero(options.rings, from.rings);
    set_unless_zero(options.entries, from.entries);
    set_unless_zero(options.block_size, from.block_size);
    set_unless_zero(options.lifetime, from.lifetime_ms);
    if (from.timeout_ms != 0) options.timeout = Duration(from.timeout_ms);
    const auto objects = TRY(import_objects(from.objects, from.object_count));
    Queue opened = TRY(client->client->open_queue(objects, options));
    *queue = new objwire_queue{std::move(opened)};
    return {};
  });
}

objwire_error* objwire_queue_read(objwire_queue* queue, const objwire_read* reads, size_t count,
                                  const objwire_buffer* to, uint8_t* statuses) {
  return guard([&]() -> Result<void> {
    TRY(require(queue, to, statuses));
    const auto own = TRY(import_reads(reads, count));
    const Buffer buffer = TRY(c::import_buffer(*to));
    std::ranges::transform(TRY(queue->queue.read(own, buffer)), statuses,
                           [](ReadStatus status) { return static_cast<std::uint8_t>(status); });
    return {};
  });
}

void objwire_queue_free(objwire_queue* queue) { delete queue; }
