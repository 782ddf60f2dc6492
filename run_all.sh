#!/usr/bin/env bash
# ./run_all.sh            run every notebook, and update the committed results that have changed
# ./run_all.sh --force    the same, but also rewrite results that are within the regression's tolerance
# ./run_all.sh ARGUMENTS  latentphys run ARGUMENTS, which writes under runs/ (see --help)
# ./run_all.sh test       lint, layers, types, unit tests, doctests and the notebook regression
# ./run_all.sh lab        JupyterLab
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$root/.venv
setup_directory=$root/.setup # the installation's lock, and uv with its Python if they are needed
extras=${LATENTPHYS_EXTRAS:-test}

fail() {
    echo "run_all.sh: $1" >&2
    exit 1
}

# Print the executable behind the command $1, if its version is sufficient. pyenv reads .python-version in $root.
resolve_python() {
    (cd "$root" && "$1" -c 'import sys; print(sys.executable); sys.exit(sys.version_info < (3, 14))') 2>/dev/null
}

# Download Python $2 into $setup_directory with uv, which the Python $1 installs, and print its executable.
download_python() {
    local uv=$setup_directory/uv/bin/uv
    export UV_PYTHON_INSTALL_DIR=$setup_directory/python
    echo "Python $2 was not found; installing it into $UV_PYTHON_INSTALL_DIR with uv." >&2
    "$1" -m venv "$setup_directory/uv" >&2 &&
        "$setup_directory/uv/bin/python" -m pip install --quiet -c "$root/constraints.txt" uv >&2 &&
        "$uv" python install --no-bin "$2" >&2 &&
        "$uv" python find --system --managed-python "$2"
}

compute_installation_key() {
    echo "$root $extras" | cat - "$root/pyproject.toml" "$root/constraints.txt" | cksum
}

is_installed() {
    [[ $(cat "$venv/installed" 2>/dev/null) == "$(compute_installation_key)" ]]
}

install_environment() {
    local version python any_python
    version=$(<"$root/.python-version")
    python=$(resolve_python "${PYTHON:-python$version}") || python=
    [[ -n $python || -z ${PYTHON-} ]] || fail "PYTHON=$PYTHON is not Python $version or later."
    any_python=${python:-$(cd / && python3 -c 'import sys; print(sys.executable)')} ||
        fail "no Python was found; install Python $version."

    # Wait for any other installation. On NFS, flock needs a descriptor that is open for writing.
    mkdir -p "$setup_directory"
    exec 9>>"$setup_directory/lock"
    "$any_python" -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
    is_installed && return

    if [[ ! -e $venv || -f $venv/unfinished ]]; then # an interrupted first installation starts again
        [[ -n $python ]] || python=$(download_python "$any_python" "$version") ||
            fail "could not download Python $version; install it, or name it with PYTHON=/path/to/python."
        rm -rf "$venv"
        mkdir "$venv"
        touch "$venv/unfinished"
        "$python" -m venv "$venv"
    elif ! resolve_python "$venv/bin/python" >/dev/null; then
        fail "$venv does not have Python $version; delete that directory, and it will be created again."
    fi
    echo "Installing into $venv; the first time takes a few minutes." >&2
    (cd "$root" && "$venv/bin/python" -m pip install --quiet -c constraints.txt -e ".[$extras]")
    compute_installation_key >"$venv/installed"
    rm -f "$venv/unfinished"
}

run_tests() {
    ruff check .
    ruff format --check .
    lint-imports --no-logo

    # The notebook regression runs in parallel with the other checks, on one thread each.
    export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}
    local status=0
    regression_log=$(mktemp)
    trap 'kill $(jobs -p) 2>/dev/null || true; rm -f "$regression_log"' EXIT
    pytest -q --nbval notebooks --profile smoke -p no:cacheprovider >"$regression_log" 2>&1 &
    mypy || status=1
    pytest -q -m "not slow" || status=1
    wait $! || status=1
    cat "$regression_log"
    exit $status
}

environment=${VIRTUAL_ENV:-${CONDA_PREFIX:-}}
if [[ -z $environment || ! -x $environment/bin/latentphys ]]; then
    if ! is_installed; then
        (install_environment) # the subshell releases the lock
    fi
    environment=$venv
fi
export PATH=$environment/bin:$PATH PYTHONPATH=$root/lib${PYTHONPATH:+:$PYTHONPATH}

case ${1-} in
test)
    cd "$root"
    run_tests
    ;;
lab)
    cd "$root"
    OMP_NUM_THREADS=${OMP_NUM_THREADS:-1} exec jupyter lab "${@:2}"
    ;;
"" | --force) exec python -m latentphys run --out "$root" "$@" ;;
*) exec python -m latentphys run "$@" ;;
esac
