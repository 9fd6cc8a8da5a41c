#!/usr/bin/env bash
# Packs what `make install` has put under FOLDER/root into a Debian package beside FOLDER.
# Usage: pack-deb.sh FOLDER VERSION. DEBFULLNAME and DEBEMAIL name the package's maintainer.
set -euo pipefail
umask 022

folder=$1
version=$2
major=$("${PG_CONFIG:-pg_config}" --version | grep -oE '[0-9]+' | head -n 1)
package=postgresql-$major-mysql-cdc

documents=$folder/root/usr/share/doc/$package
mkdir -p "$documents" "$folder/root/DEBIAN" "$folder/debian"
cp -r README*.md docs "$documents"
cp LICENSE "$documents/copyright"

cd "$folder"
library=$(find root -name '*.so')
strip --strip-unneeded "$library"
chmod -R u=rwX,go=rX root

# dpkg-shlibdeps runs only beside this file.
touch debian/control
libraries=$(dpkg-shlibdeps -O --warnings=0 "$library")

cat >root/DEBIAN/control <<END
Package: $package
Version: $version-1
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-The mysql_cdc contributors} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk root/usr | cut -f 1)
Depends: postgresql-$major, ${libraries#shlibs:Depends=}
Section: database
Priority: optional
Description: replicate MySQL and MariaDB tables into PostgreSQL
 A background worker copies tables and then follows the binlog, exactly once
 and in whole transactions. For each table, a delete removes the row, marks it
 or is ignored.
END
dpkg-deb --root-owner-group --build root ..
