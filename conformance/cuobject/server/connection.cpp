// RDMAConnection, which opens and closes the session.
#include "server/state.hpp"

RDMAConnection::RDMAConnection(const char* ip, unsigned short /*port*/) {
  if (ip != nullptr) params.state_->ip = ip;
}

RDMAConnection::~RDMAConnection() = default;

int RDMAConnection::startRDMASession() {
  auto& state = *params.state_;
  if (state.session) return 0;
  const int result = state.log.attempt(__func__, [&] {
    state.log.announce();
    if (state.settings.traffic_class > UINT8_MAX) {
      state.log.write(CUOBJ_LOG_PATH_ERROR, "startRDMASession", "traffic_class is above 255; its low byte is used");
    }
    state.session.emplace(state.ip, state.settings);
    state.log.write(CUOBJ_LOG_PATH_INFO, "startRDMASession", "the session is open on " + state.ip);
  });
  return result == 0 ? 0 : -1;
}

void RDMAConnection::closeRDMASession() { params.state_->session.reset(); }

// The manual gives this signature, with the argument by value.
void RDMAConnection::initRDMAConfigParams(cuObjRDMATunable settings) { params = settings; }

void RDMAConnection::getConfigTunableParam(cuObjRDMATunableParam* settings) { *settings = params.state_->settings; }
