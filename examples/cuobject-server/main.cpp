// cuobject-server PORT RDMA_IP: an S3 server on 127.0.0.1 that keeps its objects in memory, and moves them with
// cuObjServer. It is an example to read and to test with, and is not for data that matters.
#include <csignal>
#include <cstdlib>
#include <iostream>

#include "s3.hpp"
#include "signature.hpp"

int main(int argc, char** argv) try {
  const std::uint64_t port = argc == 3 ? parse_number(argv[1]).value_or(0) : 0;
  const char* const access_key = std::getenv("AWS_ACCESS_KEY_ID");
  const char* const secret_key = std::getenv("AWS_SECRET_ACCESS_KEY");
  if (port == 0 || port > UINT16_MAX || access_key == nullptr || secret_key == nullptr) {
    std::cerr << "usage: AWS_ACCESS_KEY_ID=ID AWS_SECRET_ACCESS_KEY=SECRET cuobject-server PORT RDMA_IP\n";
    return 2;
  }
  const Credentials credentials{access_key, secret_key};

  // Every thread inherits this mask, so the two signals reach only the sigwait below.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  Rdma rdma(argv[2]);
  S3 s3(rdma);
  const HttpServer server(static_cast<std::uint16_t>(port), [&](const Request& request) {
    authenticate(request, credentials);  // This comes before any use of the token (AUTH-3).
    return s3.handle(request);
  });
  std::cout << "listening on http://127.0.0.1:" << port << std::endl;
  int received = 0;
  sigwait(&stop_signals, &received);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "cuobject-server: " << error.what() << '\n';
  return 1;
}
