// The catalog number of each release, and the numbers that this library supports.
#include "worker/catalog/version.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "worker/catalog/access.h"

#include "worker/pg/postgres.h"

namespace cdc::catalog {
namespace {

struct Release {
  std::string_view version;
  int catalog;  // incremented only by a release whose library cannot work with the tables of the one before
};

constexpr auto kReleases = std::to_array<Release>({{"0.1.0", 1}, {"0.2.0", 2}});
static_assert(kReleases.back().version == MYSQL_CDC_VERSION, "add the version of mysql_cdc.control to kReleases");

constexpr int kOldestSupported = 2;  // the newest is that of the last release

}  // namespace

std::optional<pg::Error> catalog_mismatch() {
  const std::string installed =
      query("SELECT extversion FROM pg_extension WHERE extname = $1", {kExtension}).at(0).text(0);
  const auto* release = std::ranges::find(kReleases, installed, &Release::version);
  if (release == kReleases.end()) {
    return pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                     "the mysql_cdc library does not know version " + installed + " of the extension",
                     "The loaded library is version " MYSQL_CDC_VERSION ".",
                     "If the extension is newer, install its package and restart PostgreSQL. If it is older, run: "
                     "ALTER EXTENSION mysql_cdc UPDATE;");
  }
  if (release->catalog >= kOldestSupported) return std::nullopt;
  return pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   "extension mysql_cdc must be updated from version " + installed + " to " MYSQL_CDC_VERSION,
                   "Sources keep their positions, and go on by themselves after the update.",
                   "As a superuser in this database, run: ALTER EXTENSION mysql_cdc UPDATE;");
}

void require_supported_catalog() {
  if (std::optional<pg::Error> mismatch = catalog_mismatch()) throw std::move(*mismatch);
}

}  // namespace cdc::catalog
