# shellcheck shell=bash
# Sourced by tools/cross-test, tools/test and .ci/run, from the project's root: installs what is missing, and builds.
. tools/lanes.sh

build_packages=(g++ ccache cmake ninja-build pkg-config binutils python3 libibverbs-dev librdmacm-dev libboost1.81-dev libssl-dev
  libisal-dev libpugixml-dev libfmt-dev nlohmann-json3-dev libcli11-dev libflatbuffers-dev flatbuffers-compiler
  doctest-dev libcurl4-openssl-dev libmicrohttpd-dev libsqlite3-dev libinih-dev)
# shellcheck disable=SC2034 # for the scripts that source this one
{
  test_packages=(ibverbs-utils perftest python3-pyverbs python3-jsonschema spin iproute2 util-linux curl nginx-light
    openssl chromium awscli python3-boto3 strace mount rdmacm-utils libfabric-bin ucx-utils)
  guest_packages=(qemu-system-x86 iproute2 kmod xz-utils zstd ibverbs-providers)
  lint_packages=(git clang-format-19 clang-tidy-19 shellcheck)
  sample_packages=(python3-boto3)
  test_packages+=(pandoc weasyprint poppler-utils fonts-dejavu-core) # For the specification's documents.
  test_packages+=(python3-numpy) # For the Python package.
  cuobject_packages=(libcuobjclient-dev=1.1.0.44 libcufile-dev cuda-cudart-dev_linux-64 cuda-crt-dev_linux-64)
  fuzz_packages=(clang-19 libclang-rt-19-dev)
}
prefixes=${XDG_CACHE_HOME:-$HOME/.cache}/objwire
conda_prefix=${OBJWIRE_CONDA:-${XDG_CACHE_HOME:-$HOME/.cache}/objwire/conda}
PATH=$PATH:$conda_prefix/bin

is_debian_12() { grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; }

# install_packages NAME...: Debian's packages. Only a missing one needs root.
install_packages() {
  if ! is_debian_12; then
    printf 'This is not Debian 12, so nothing is installed for you. If the next step fails, install the equivalents of:\n  %s\n' "$*"
    return
  fi
  local name missing=() as_root=()
  for name; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] || missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# install_programs PROGRAM=PACKAGE...: what Debian lacks, from conda-forge, into a cache of this user's.
install_programs() {
  local pair missing=() verb=create
  for pair; do command -v "${pair%=*}" >/dev/null || missing+=("${pair#*=}"); done
  ((${#missing[@]})) || return 0
  if ! command -v micromamba >/dev/null; then
    [[ ${CI:-} != true ]] || die "CI needs micromamba, to install ${missing[*]}"
    echo "SKIPPING the tests that need ${missing[*]}: put them on PATH, or install micromamba and run this again."
    return
  fi
  [[ ! -d $conda_prefix/conda-meta ]] || verb=install
  echo "Installing ${missing[*]}"
  micromamba "$verb" -y -q -p "$conda_prefix" -c conda-forge "${missing[@]}"
}

# install_prefix NAME PACKAGE...: conda-forge's libraries, in $prefixes/NAME. Returns 77 without micromamba.
install_prefix() {
  local prefix=$prefixes/$1
  shift
  [[ $(cat "$prefix/.packages" 2>/dev/null) != "$*" ]] || return 0
  if ! command -v micromamba >/dev/null; then
    [[ ${CI:-} != true ]] || die "CI needs micromamba, to install $*"
    echo "SKIPPED: $* would come from conda-forge, which needs micromamba."
    return 77
  fi
  echo "Installing $*"
  rm -rf "$prefix"
  micromamba create -y -q -p "$prefix" -c conda-forge "$@" || die "micromamba could not install $*"
  echo "$*" >"$prefix/.packages"
}

# build FOLDER [CMAKE_OPTION...] [-- TARGET...]
# Developers and CI get the same flags, so that each can use what the other has put in ccache, from any checkout.
build() {
  local folder=$1 options=()
  local -x CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
  shift
  while (($#)) && [[ $1 != -- ]]; do
    options+=("$1")
    shift
  done
  # Another system's compiler may have warnings that nobody here has seen.
  if is_debian_12 || [[ ${CI:-} == true ]]; then options+=(-DOBJWIRE_WERROR=ON); fi
  if command -v ccache >/dev/null; then options+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
  cmake -S . -B "$folder" -G Ninja --log-level=WARNING "${options[@]}" >/dev/null || return
  if [[ -t 1 ]]; then
    ninja -C "$folder" -j "$(nproc)" "${@:2}"
  else
    ninja -C "$folder" -j "$(nproc)" --quiet "${@:2}"
  fi
}

install_packages "${build_packages[@]}"
