// cuObjRDMATunable. Every member is out of line, since programs look them up by name.
#include "server/state.hpp"

cuObjRDMATunable::cuObjRDMATunable() : state_(new State) {}

cuObjRDMATunable::cuObjRDMATunable(const cuObjRDMATunable& other) : cuObjRDMATunable() { *this = other; }

cuObjRDMATunable& cuObjRDMATunable::operator=(const cuObjRDMATunable& other) {
  state_->settings = other.state_->settings;
  return *this;
}

cuObjRDMATunable::~cuObjRDMATunable() { delete state_; }

void cuObjRDMATunable::setNumDcis(int value) { state_->settings.num_dcis = value; }
void cuObjRDMATunable::setCqDepth(unsigned value) { state_->settings.cq_depth = value; }
void cuObjRDMATunable::setDcKey(unsigned long value) { state_->settings.dc_key = value; }
void cuObjRDMATunable::setIbvPollMaxCompEv(int value) { state_->settings.ibv_poll_max_comp_event = value; }
void cuObjRDMATunable::setServiceLevel(int value) { state_->settings.service_level = value; }
void cuObjRDMATunable::setTimeout(uint8_t value) { state_->settings.timeout = value; }
void cuObjRDMATunable::setHopLimit(unsigned value) { state_->settings.hop_limit = value; }
void cuObjRDMATunable::setPkeyIndex(int value) { state_->settings.pkey_index = value; }
void cuObjRDMATunable::setMaxWr(int value) { state_->settings.max_wr = value; }
void cuObjRDMATunable::setMaxSge(int value) { state_->settings.max_sge = value; }
void cuObjRDMATunable::setDelayInterval(uint32_t value) { state_->settings.delay_interval = value; }
void cuObjRDMATunable::setDelayMode(cuObjDelayMode_t value) { state_->settings.delay_mode = value; }
void cuObjRDMATunable::setQPResetOnFailure(bool value) { state_->settings.qp_reset_on_failure = value; }
void cuObjRDMATunable::setRetryCount(uint8_t value) { state_->settings.retry_cnt = value; }
void cuObjRDMATunable::setTrafficClass(unsigned value) { state_->settings.traffic_class = value; }
void cuObjRDMATunable::setMaxRdAtomic(int value) { state_->settings.max_rd_atomic = value; }

int cuObjRDMATunable::getNumDcis() const { return state_->settings.num_dcis; }
unsigned cuObjRDMATunable::getCqDepth() const { return state_->settings.cq_depth; }
unsigned long cuObjRDMATunable::getDcKey() const { return state_->settings.dc_key; }
int cuObjRDMATunable::getIbvPollMaxCompEv() const { return state_->settings.ibv_poll_max_comp_event; }
int cuObjRDMATunable::getServiceLevel() const { return state_->settings.service_level; }
uint8_t cuObjRDMATunable::getTimeout() const { return state_->settings.timeout; }
unsigned cuObjRDMATunable::getHopLimit() const { return state_->settings.hop_limit; }
int cuObjRDMATunable::getPkeyIndex() const { return state_->settings.pkey_index; }
int cuObjRDMATunable::getMaxWr() const { return state_->settings.max_wr; }
int cuObjRDMATunable::getMaxSge() const { return state_->settings.max_sge; }
uint32_t cuObjRDMATunable::getDelayInterval() const { return state_->settings.delay_interval; }
cuObjDelayMode_t cuObjRDMATunable::getDelayMode() const { return state_->settings.delay_mode; }
bool cuObjRDMATunable::getQPResetOnFailure() const { return state_->settings.qp_reset_on_failure; }
uint8_t cuObjRDMATunable::getRetryCount() const { return state_->settings.retry_cnt; }
unsigned cuObjRDMATunable::getTrafficClass() const { return state_->settings.traffic_class; }
int cuObjRDMATunable::getMaxRdAtomic() const { return state_->settings.max_rd_atomic; }
