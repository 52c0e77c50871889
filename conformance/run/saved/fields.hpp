// What a saved trace holds of each struct. A member's name is its name in the file.
//
// To save a new member, add its name to its struct's list. A file that lacks it gives it its default. Renaming or
// removing a member, or changing its default or its meaning, needs a new `format_version`.
#pragma once

#include <boost/describe.hpp>

#include "run/saved/files.hpp"

// Saves every member. The structured binding stops the build if the list lacks one.
#define OBJWIRE_SAVE_ALL(Type, ...)              \
  BOOST_DESCRIBE_STRUCT(Type, (), (__VA_ARGS__)) \
  inline void every_member_must_be_listed(const Type& whole) { [[maybe_unused]] const auto& [__VA_ARGS__] = whole; }
#define OBJWIRE_SAVE_SOME(Type, ...) BOOST_DESCRIBE_STRUCT(Type, (), (__VA_ARGS__))

namespace objwire::trace {

BOOST_DESCRIBE_ENUM(Signing, valid, token_unsigned, wrong, unknown_key, expired, anonymous, superseded)
BOOST_DESCRIBE_ENUM(Certificate, none, trusted, untrusted)
BOOST_DESCRIBE_ENUM(Call::Kind, get, put, register_buffer, deregister_buffer, read_batch, open_queue, read_queue,
                    close_queue)

OBJWIRE_SAVE_ALL(Request, method, target, headers, body)
OBJWIRE_SAVE_ALL(Response, status, headers, body)
OBJWIRE_SAVE_ALL(Segment, address, length, rkey)
OBJWIRE_SAVE_ALL(Read, offset, at, length, object)
OBJWIRE_SAVE_ALL(ObjectName, bucket, key, version_id, if_match)
OBJWIRE_SAVE_ALL(RingEntry, read, ticket_off_by, written, published, published_ms, completion, seen, found, overdue)
OBJWIRE_SAVE_ALL(Ring::Rest, from, to, ms)
OBJWIRE_SAVE_ALL(Ring, place, slots, own, entries, answered_ms, bad_tail, end, end_ms, end_awaited, rest, damage)
OBJWIRE_SAVE_ALL(Window, segments, target, usable, other_family, other_device, unreachable, before, at_answer, refill,
                 at_end, guard_damage)
OBJWIRE_SAVE_ALL(Exchange, step, request, signing, response, problem, body_aborted, sent, answered, disturbed,
                 waited_for_look_up, look_up_failed, window, decoy, twin, audit, ring, look_ups)
OBJWIRE_SAVE_ALL(Access, write, remote, source, target, posted, landed, completed, moved, status, refusal,
                 target_was_not_ready, ends_disagree, from_exposed_memory, digest)
OBJWIRE_SAVE_ALL(Registration, region, access, registered, revoked, of_callers_memory)
OBJWIRE_SAVE_ALL(Call::Range, offset, length)
OBJWIRE_SAVE_ALL(Call::Result, outcome, bytes, path, status, message, delivered, etag, version_id)
OBJWIRE_SAVE_ALL(Call, step, kind, key, capacity, range, part_number, version_id, headers, checksum, part_size,
                 forbid_fallback, standing, cut_off, registration_refused, too_large, link_down, link_declined,
                 dc_fails, verify, object_damaged, remapped, hidden_buffer, began, ended, result, problem, before,
                 at_return, refill, at_end, guard_damage, audit, objects, reads, opening)
OBJWIRE_SAVE_ALL(Probe, exchange, write, outside, at_ring, at, harm, succeeded)
OBJWIRE_SAVE_ALL(Remark, at, text)
OBJWIRE_SAVE_ALL(PlainFaults, mixes_versions, cut_put_damages, cut_part_damages)
OBJWIRE_SAVE_ALL(Trace, judge_server, judge_client, has_access_log, is_live, server_ignores_tokens, plain_faults,
                 declared, served, asked, accesses, registrations, calls, probes, remarks, restarts, ring_faults,
                 region, certificate, refused_connections)

}  // namespace objwire::trace

namespace objwire::io {

OBJWIRE_SAVE_ALL(VerbsOptions, devices, port, gid_index, dc_key, traffic_class, service_level, pkey_index, ack_timeout,
                 hop_limit, mtu)

}  // namespace objwire::io

namespace objwire::vector {

BOOST_DESCRIBE_ENUM(Role, server, client, pair)
BOOST_DESCRIBE_ENUM(Form, text, ow1, rc)

OBJWIRE_SAVE_ALL(Access, ca_file, profile, addressing, dialect, token_header, max_size, setup, server_log,
                 own_credentials)
OBJWIRE_SAVE_ALL(Commands, get, put, timeout)
// What the verdict, the reports and the filters read.
OBJWIRE_SAVE_SOME(Vector, id, role, note, rules, mandatory, built_in, slow, disruptive, sizes, forms, step_count, cross)

}  // namespace objwire::vector

namespace objwire::run {

BOOST_DESCRIBE_ENUM(FabricKind, emulated, verbs, none)
BOOST_DESCRIBE_ENUM(Verdict, pass, fail, warn, skip, error)

OBJWIRE_SAVE_ALL(CaseRecord, trace, skip, unexpected, error, server_hung)
OBJWIRE_SAVE_ALL(Options, role, launch, endpoint, adapter, commands, bucket, access, fabric, verbs, filters, excludes,
                 known_failures, vector_folders, require, declare, forms, seed, jobs, time_scale, device_memory, slow,
                 disruptive, reuse_adapters, other_nodes, allowed, fail_fast)
OBJWIRE_SAVE_ALL(OpenLibrary, name, rules)
// All but the cases, which are judged again.
OBJWIRE_SAVE_SOME(RunResult, options, client_name, features, forms, notes, seconds, device, stopped, lacking_s3,
                  libraries, undeclared, limits)

}  // namespace objwire::run

namespace objwire::saved {

inline constexpr unsigned format_version = 1;

OBJWIRE_SAVE_ALL(TraceFile, id, size, form, record)
OBJWIRE_SAVE_ALL(RunFile::Case, id, vector, mandatory, seconds, server_trouble, file, sha256, verdict, message)
OBJWIRE_SAVE_ALL(RunFile::Pairing, client, server, run, cases)
OBJWIRE_SAVE_ALL(RunFile, vectors, pairings)

template <class T>
concept Struct = boost::describe::has_describe_members<T>::value;
template <class T>
concept Enum = boost::describe::has_describe_enumerators<T>::value;
template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept Pair = std::same_as<T, std::pair<typename T::first_type, typename T::second_type>>;
/// A vector, a set or a map.
template <class T>
concept List = std::ranges::range<T> && !std::same_as<T, std::string>;

/// Calls `use` with the name of each saved member, and with a pointer to that member.
template <Struct T, class Use>
void each_member(Use use) {
  using Members = boost::describe::describe_members<T, boost::describe::mod_public>;
  boost::mp11::mp_for_each<Members>([&](auto member) { use(member.name, member.pointer); });
}

}  // namespace objwire::saved
