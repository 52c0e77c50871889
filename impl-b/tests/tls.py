"""TLS from the client to a gateway, and from the gateway to its upstream."""

import os

from support import PROGRAM, Rig, make_bucket, need, run, wait_until


def certificate(name):
    cert, key = rig.folder / f"{name}.pem", rig.folder / f"{name}.key"
    kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    run(need("openssl"), "req", "-x509", *kind, *names, "-out", cert, "-keyout", key)
    return cert, key


def serve(cert, key, *options):
    port = rig.port()
    rig.start(PROGRAM, "serve", "--listen", f"127.0.0.1:{port}", "--tls-cert", cert, "--tls-key", key, *options)
    wait_until("objwire-b", lambda: run(need("curl"), "-sS", "--cacert", cert, f"https://127.0.0.1:{port}"))
    return f"https://127.0.0.1:{port}"


with Rig() as rig:
    (back_cert, back_key), (front_cert, front_key) = certificate("back"), certificate("front")
    back = serve(back_cert, back_key)
    front = serve(front_cert, front_key, "--upstream", back, "--ca-file", back_cert)
    make_bucket(front, "bucket", "--cacert", front_cert)
    source, copy = rig.folder / "source", rig.folder / "copy"
    source.write_bytes(os.urandom(5_000_000))
    run(PROGRAM, "put", source, "s3://bucket/key", "--endpoint", front, "--ca-file", front_cert)
    get = [PROGRAM, "get", "s3://bucket/key", copy, "--endpoint"]
    run(*get, front, "--ca-file", front_cert)
    assert copy.read_bytes() == source.read_bytes()

    # A certificate has to be trusted, and has to name the host.
    assert "not trusted" in run(*get, front, status=1)
    assert "not trusted" in run(*get, front, "--ca-file", back_cert, status=1)
    assert "not trusted" in run(*get, front.replace("127.0.0.1", "localhost"), "--ca-file", front_cert, status=1)
    wary = serve(front_cert, front_key, "--upstream", back, "--ca-file", front_cert)
    assert "503" in run(*get, wary, "--ca-file", front_cert, "--max-attempts", "1", status=1)

    start = [PROGRAM, "serve", "--listen", "127.0.0.1:0", "--tls-cert", front_cert]
    assert "--tls-key" in run(*start, status=2)
    assert "its own key" in run(*start, "--tls-key", back_key, status=1)
