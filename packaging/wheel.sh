# shellcheck shell=bash
# Sourced after tools/setup.sh, by the scripts that have pip build the Python package.

# Returns 77 without micromamba.
install_wheel_tools() { install_prefix wheel python=3.13 pip scikit-build-core auditwheel wheel; }

# pip's build gets the flags of the project's own, so that ccache already has its objects.
CMAKE_BUILD_PARALLEL_LEVEL=$(nproc)
export CMAKE_BUILD_PARALLEL_LEVEL CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1 CXX=${CXX:-c++} CMAKE_ARGS=
export PYTHONCOERCECLOCALE=0 # The locale is a part of ccache's key.
if command -v ccache >/dev/null; then CMAKE_ARGS+=' -DCMAKE_CXX_COMPILER_LAUNCHER=ccache'; fi
if is_debian_12; then CMAKE_ARGS+=' -DOBJWIRE_WERROR=ON'; fi
