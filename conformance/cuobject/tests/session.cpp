// Starting a server, its settings, its channels and its log.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "rig.hpp"

TEST_CASE("the settings have the documented defaults, and a copy is independent") {
  cuObjRDMATunable settings;
  CHECK(settings.getNumDcis() == 128);
  CHECK(settings.getCqDepth() == 640);
  CHECK(settings.getDcKey() == 0xffeeddcc);
  CHECK(settings.getServiceLevel() == 0);
  CHECK(settings.getTimeout() == 16);
  CHECK(settings.getHopLimit() == 4);
  CHECK(settings.getPkeyIndex() == 0);
  CHECK(settings.getMaxSge() == 10);
  CHECK(settings.getDelayInterval() == 5000);
  CHECK(settings.getDelayMode() == CUOBJ_DELAY_BATCH);
  CHECK(settings.getQPResetOnFailure());
  CHECK(settings.getRetryCount() == 7);
  CHECK(settings.getTrafficClass() == 96);
  CHECK(settings.getMaxRdAtomic() == 0);

  const cuObjRDMATunable copy = settings;
  settings.setNumDcis(1);
  CHECK(copy.getNumDcis() == 128);
}

TEST_CASE("a server starts on the IPv4 or IPv6 address of any device") {
  for (const char* ip : {"127.0.0.1", "127.0.0.2", "fd00:6f77::1"}) {
    CAPTURE(ip);
    CHECK(cuObjServer(ip, 18515, CUOBJ_PROTO_RDMA_DC_V1).isConnected());
  }
}

TEST_CASE("a server does not start on a bad address, or with settings that the device refuses") {
  const CapturedLog log;
  for (const char* ip :
       {"192.0.2.1", "0.0.0.0", "[fd00:6f77::1]", "localhost", "", static_cast<const char*>(nullptr)}) {
    cuObjServer server(ip, 0, CUOBJ_PROTO_RDMA_DC_V1);
    CHECK_FALSE(server.isConnected());
    CHECK(server.startRDMASession() == -1);
  }
  CHECK(log.has("no RoCE device has the address 192.0.2.1"));
  CHECK(log.has("'localhost' is not an IPv4 or IPv6 address"));

  cuObjRDMATunable settings = two_channels();
  SUBCASE("too many channels") { settings.setNumDcis(1 << 24); }
  SUBCASE("no channel") { settings.setNumDcis(0); }
  SUBCASE("too many retries") { settings.setRetryCount(8); }
  SUBCASE("too many pieces") { settings.setMaxSge(1000); }
  CHECK_FALSE(cuObjServer("127.0.0.1", 0, CUOBJ_PROTO_RDMA_DC_V1, settings).isConnected());
}

TEST_CASE("a server with no session fails every call") {
  const CapturedLog log;
  cuObjServer server;
  char byte = 0;
  cuObjAsyncEvent_t event{};
  CHECK_FALSE(server.isConnected());
  CHECK(server.registerBuffer(&byte, 1) == nullptr);
  CHECK(server.allocateChannelId() == INVALID_CHANNEL_ID);
  CHECK(server.handleGetObject("k", nullptr, 1, 1, "") == -ENODEV);
  CHECK(server.handlePutObject("k", nullptr, 1, 1, "") == -ENODEV);
  CHECK(server.poll(&event, 1) == -ENODEV);
}

TEST_CASE_FIXTURE(Rig, "starting an open session again changes nothing") {
  CHECK(server.startRDMASession() == 0);
  CHECK(get(token) == buffer_size);
}

TEST_CASE_FIXTURE(Rig, "new settings take effect when the session next starts") {
  cuObjRDMATunable settings;
  settings.setNumDcis(1);
  server.initRDMAConfigParams(settings);
  server.params.setHopLimit(9);
  cuObjRDMATunableParam values{};
  server.getConfigTunableParam(&values);
  CHECK(values.num_dcis == 1);
  CHECK(values.hop_limit == 9);
  CHECK(server.allocateChannelId() == 1);

  server.closeRDMASession();
  CHECK(get(token) == -ENODEV);
  REQUIRE(server.startRDMASession() == 0);
  CHECK(server.allocateChannelId() == 0);
  CHECK(server.allocateChannelId() == INVALID_CHANNEL_ID);
}

TEST_CASE_FIXTURE(Rig, "channels run out, and come back when they are freed") {
  CHECK(server.allocateChannelId() == 1);
  CHECK(server.allocateChannelId() == INVALID_CHANNEL_ID);
  server.freeChannelId(2);
  server.freeChannelId(INVALID_CHANNEL_ID);
  CHECK(server.allocateChannelId() == INVALID_CHANNEL_ID);
  server.freeChannelId(0);
  CHECK(get(token) == -EIO);  // Even channel 0 has to be allocated.
  CHECK(server.allocateChannelId() == 0);
  CHECK(get(token) == buffer_size);
}

TEST_CASE_FIXTURE(Rig, "the flags choose what is logged, and a server keeps the stream that it was made with") {
  std::ostringstream later;
  cuObjServer::setupTelemetry(true, &later);
  cuObjServer::setTelemFlags(0);
  CHECK(get("bad") == -EIO);
  CHECK(log.stream.str().empty());

  cuObjServer::setTelemFlags(CUOBJ_LOG_PATH_DEBUG, 0);
  CHECK(get("bad") == -EIO);
  CHECK(log.stream.str() == "libcuobjserver (objwire): handleGetObject: 8192 bytes of k\n");

  cuObjServer::setTelemFlags(CUOBJ_LOG_PATH_ERROR);
  CHECK(get("bad") == -EIO);
  CHECK(log.has("handleGetObject: the token is not 81 characters"));
  CHECK(later.str().empty());
}

TEST_CASE("each library adds its name to the file that OBJWIRE_LIBRARY_LOG names") {
  std::string folder = std::filesystem::temp_directory_path() / "cuobject-tests-XXXXXX";
  REQUIRE(mkdtemp(folder.data()) != nullptr);
  for (const char* name : {"/missing/libraries", "/libraries", "/libraries"}) {
    setenv("OBJWIRE_LIBRARY_LOG", (folder + name).c_str(), 1);
    Rig rig;
    CHECK(rig.get(rig.token) == buffer_size);
  }
  unsetenv("OBJWIRE_LIBRARY_LOG");
  std::ostringstream text;
  text << std::ifstream(folder + "/libraries").rdbuf();
  CHECK(text.str() == "libcuobjclient\nlibcuobjserver\nlibcuobjclient\nlibcuobjserver\n");
  std::filesystem::remove_all(folder);
}
