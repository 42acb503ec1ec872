#!/usr/bin/env bash
# Puts the peers' servers in the folder given, with links in its bin/. It changes nothing outside
# that folder and starts nothing. A server that cannot be had is left for the report to call missing.
set -uo pipefail
mkdir -p "${1:?usage: install-servers.sh FOLDER}/bin" && cd "$1" || exit

has() { PATH="$PWD/bin:$PATH" command -v "$1" >/dev/null; }

# The binary itself is linked, and not the Node script that wraps it.
install_restate() {
  npm install --prefix . --silent --ignore-scripts --no-audit @restatedev/restate-server &&
    ln -sf "$PWD"/node_modules/@restatedev/restate-server-*/bin/restate-server bin/
}

# Unpacked and not installed, because installing would create a cluster and start a service.
install_postgres() {
  local package
  package=$(apt-cache depends postgresql | grep -om1 'postgresql-[0-9]\+') &&
    apt-get download -qq "$package" &&
    dpkg-deb --extract "$package"_*.deb postgres &&
    postgres/usr/lib/postgresql/*/bin/initdb --version &&
    ln -sf "$PWD"/postgres/usr/lib/postgresql/*/bin/{initdb,postgres} bin/
}

has restate-server || install_restate || echo "Restate could not be installed with npm." >&2
has initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || install_postgres ||
  echo "PostgreSQL could not be unpacked: install it, with initdb on the PATH." >&2
