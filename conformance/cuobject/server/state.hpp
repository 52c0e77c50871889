// What lies behind the one pointer that each class of cuobjserver.h consists of.
#pragma once

#include <optional>

#include "common/log.hpp"
#include "cuobjserver.h"
#include "server/session.hpp"

// A program that was built on the header of version 2.x gives a cuObjServer the room of one pointer, and source that
// was written for 1.x may use its public member `params`. So that both work, `params` is the only member, and its
// state also holds the connection. Copying a cuObjRDMATunable copies only the settings.
struct __attribute__((visibility("hidden"))) cuObjRDMATunable::State {
  cuObjRDMATunableParam settings{.num_dcis = 128,
                                 .cq_depth = 640,
                                 .dc_key = 0xffeeddcc,
                                 .ibv_poll_max_comp_event = 0,
                                 .service_level = 0,
                                 .timeout = 16,
                                 .hop_limit = 4,
                                 .pkey_index = 0,
                                 .max_wr = 0,
                                 .max_sge = 10,
                                 .delay_interval = 5000,
                                 .delay_mode = CUOBJ_DELAY_BATCH,
                                 .qp_reset_on_failure = true,
                                 .retry_cnt = 7,
                                 .traffic_class = 96,
                                 .max_rd_atomic = 0};
  std::string ip;
  objwire::cuobject::Log log{"libcuobjserver"};
  std::optional<objwire::cuobject::Session> session;

  objwire::cuobject::Session& open_session() {
    objwire::cuobject::require(session.has_value(), "the session is not open", ENODEV);
    return *session;
  }
};

static_assert(sizeof(cuObjRDMATunable) == sizeof(void*) && sizeof(cuObjServer) == sizeof(void*));
