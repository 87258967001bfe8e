# shellcheck shell=bash
# Sourced by the other scripts: finds a conda-style installer and creates environments with it.

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
environments=${XMUTEST_ENVIRONMENTS:-$root/.env}

exit_with_error() {
  echo "error: $*" >&2
  exit 1
}

install_micromamba() {
  local release=${XMUTEST_MICROMAMBA_RELEASE:-https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0}
  local url=$release/micromamba-linux-64 target=$environments/micromamba expected actual
  echo "No micromamba, mamba or conda on PATH; downloading $url" >&2
  mkdir -p "$environments"
  if ! expected=$(curl -fsSL "$url.sha256") || ! curl -fsSL -o "$target.partial" "$url"; then
    rm -f "$target.partial"
    exit_with_error "could not download $url. Put micromamba, mamba or conda on PATH and try again."
  fi
  actual=$(sha256sum <"$target.partial")
  if [[ ${actual:0:64} != "${expected:0:64}" ]]; then
    rm -f "$target.partial"
    exit_with_error "$url does not match its published checksum, so it was not installed. Try again."
  fi
  chmod +x "$target.partial"
  mv "$target.partial" "$target"
}

# Prints the path of the installer to use.
find_installer() {
  command -v micromamba || command -v mamba || command -v conda || {
    [[ -x $environments/micromamba ]] || install_micromamba
    echo "$environments/micromamba"
  }
}

# ensure_environment NAME FILE: creates $environments/NAME from FILE, unless it was made from the same contents at the
# same path. (Environments are not relocatable.) An outdated one is kept in NAME.previous until the new one
# is complete, and is moved back if that fails.
ensure_environment() {
  local prefix=$environments/$1 file=$2 installer expected
  expected="$prefix $(<"$file")"
  restore_environment "$prefix"
  [[ -f $prefix/.made-from && $(<"$prefix/.made-from") == "$expected" ]] && return
  [[ $(uname -sm) == "Linux x86_64" ]] ||
    exit_with_error "the pinned environment is for Linux on x86-64. Elsewhere, build with plain CMake: see docs/building.md."
  installer=$(find_installer) || exit
  echo "Creating the environment in $prefix (once; it takes a minute or two)" >&2
  mkdir -p "$environments"
  rm -rf "$prefix.previous"
  [[ ! -f $prefix/.made-from ]] || mv "$prefix" "$prefix.previous"
  rm -rf "$prefix"
  local create=(env create)
  [[ ${installer##*/} != micromamba ]] || create=(create)
  if ! CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$installer" "${create[@]}" --prefix "$prefix" --file "$file" \
    >"$prefix.log" 2>&1 </dev/null || ! echo "$expected" >"$prefix/.made-from.partial"; then
    restore_environment "$prefix"
    exit_with_error "$installer could not create the environment: $(<"$prefix.log")"
  fi
  mv "$prefix/.made-from.partial" "$prefix/.made-from"
  rm -rf "$prefix.previous/.made-from" "$prefix.previous"
}

# restore_environment PREFIX: undoes a replacement that failed or was killed.
restore_environment() {
  [[ ! -f $1/.made-from && -f $1.previous/.made-from ]] || return 0
  rm -rf "$1"
  mv "$1.previous" "$1"
}

has_driver() {
  nvidia-smi -L >/dev/null 2>&1
}

# Prints the build of LibTorch for this machine: cpu, cuda (the newest that the driver accepts) or cuda12.
# XMUTEST_CUDA=0 or 1 overrides driver detection.
select_variant() {
  local lowest_capability
  if [[ ${XMUTEST_CUDA:-$(has_driver && echo 1)} != 1 ]]; then
    echo cpu
    return
  fi
  lowest_capability=$({ nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null || true; } |
    tr -d '. ' | sort -n | sed -n 1p)
  # The CUDA 13 build has no kernels below compute capability 7.5. The CUDA 12 build supports every GPU, so it is
  # also selected on a node without a GPU, and for a newer GPU if such a node has already installed it.
  if [[ $lowest_capability =~ ^[0-9]+$ ]] && ((lowest_capability >= 75)) &&
    { has_environment cuda || ! has_environment cuda12; }; then
    echo cuda
  else
    echo cuda12
  fi
}

# Prints the variant of the environment named `build`, or nothing if there is none.
get_primary_variant() {
  local file
  for file in "$environments"/build{,.previous}/.made-from; do
    [[ -f $file ]] || continue
    case $(<"$file") in
      *libtorch=*=cuda12*) echo cuda12 ;;
      *libtorch=*=cuda*) echo cuda ;;
      *) echo cpu ;;
    esac
    return
  done
}

# has_environment VARIANT
has_environment() {
  [[ -f $environments/build-$1/.made-from || $(get_primary_variant) == "$1" ]]
}

# Sets variant, build_environment and build_directory. The first variant to be set up uses $environments/build and
# build/. Any other uses $environments/build-VARIANT and build/VARIANT/, so that nodes can share a checkout.
# shellcheck disable=SC2034 # the scripts that source this file read build_directory
select_build() {
  local primary_variant
  variant=$(select_variant)
  primary_variant=$(get_primary_variant)
  build_environment=$environments/build build_directory=$root/build
  if [[ ${primary_variant:-$variant} != "$variant" || -f $build_environment-$variant/.made-from ]]; then
    build_environment+=-$variant build_directory+=/$variant
  fi
}

# Prints environment.yml, with this machine's build of LibTorch. CUDA builds are older, so libparquet is unpinned.
print_build_requirements() {
  local selected sed_script=''
  selected=$(select_variant)
  [[ $selected == cpu ]] || sed_script="s/libtorch=.*/libtorch=2.10.0=$selected*_mkl*/; s/libparquet=.*/libparquet/"
  sed "$sed_script" "$root/environment.yml"
}

enter_build_environment() {
  mkdir -p "$environments"
  select_build
  print_build_requirements >"$build_environment.yml"
  # The installer rejects a CUDA build if it detects no driver.
  [[ $variant == cpu ]] || has_driver || export CONDA_OVERRIDE_CUDA=${CONDA_OVERRIDE_CUDA:-12.9}
  ensure_environment "${build_environment##*/}" "$build_environment.yml"
  export PATH=$build_environment/bin:$PATH
  # Another active environment must not leak its compiler flags or libraries into this build.
  unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS LD_LIBRARY_PATH CMAKE_PREFIX_PATH PKG_CONFIG_PATH CONDA_PREFIX
}

# configure_build DIRECTORY CMAKE_ARGUMENTS...
configure_build() {
  local log=$1/configure.log
  mkdir -p "$1"
  cmake --fresh -S "$root" -G Ninja -DCMAKE_PREFIX_PATH="$build_environment" \
    -DCMAKE_CXX_COMPILER="$build_environment/bin/x86_64-conda-linux-gnu-g++" -B "$@" >"$log" 2>&1 ||
    exit_with_error "CMake failed: $(<"$log")"
}

# build_targets DIRECTORY TARGETS...
build_targets() {
  # A file that includes LibTorch needs up to 2 GB to compile.
  local jobs
  jobs=$(awk -v cores="$(nproc)" '/MemAvailable/ { n = int($2 / 2e6); print n < 1 ? 1 : n < cores ? n : cores }' /proc/meminfo)
  ninja -j "$jobs" -C "$@" | sed -u -E '/^ninja: (Entering|no work)|Re-checking globbed/d'
}
