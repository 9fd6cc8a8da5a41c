// The rows of one mapping in the form in which verify and trace_row compare them: as bytes. The target's live rows are
// read by SQL, and the source's go through the same conversion and query as in the worker. A row's identity is its key,
// or the whole row if the table has no key.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "worker/catalog/mappings.h"
#include "worker/pg/transaction.h"
#include "worker/store/target_info.h"
#include "worker/transform/projection.h"
#include "worker/values/converter.h"

namespace cdc::inspect {

void require_full_view(Oid target);  // raises unless the caller may read all its rows

class ComparedRows {
 public:
  // Locks the target against schema changes.
  ComparedRows(const catalog::Source& source, const catalog::Mapping& mapping, const schema::Table& table);

  bool has_key() const { return !source_key_.empty(); }

  // The views last until the next Image is made.
  struct Image {
    std::string_view identity;
    std::string_view row;  // empty with no key, where the identity is the row
  };
  // `version` is a hash of the row's TID, xmin and values, so it changes whenever the row is written.
  void scan_target(const std::function<void(const Image&, std::uint64_t version)>& visit);
  std::optional<Image> from_source(std::span<const binlog::Value> values);  // nothing if the query filters it out
  std::string source_key(std::span<const binlog::Value> values) const;

  // The identity of the target row that a binlog image belongs to; nothing if the query filters it out. It requires
  // can_identify(): the image has the key, or, with no key, all columns.
  std::optional<std::string_view> identity_of(std::span<const binlog::Value> values);
  bool can_identify(std::span<const binlog::Value> values) const;

  // In the current memory context.
  Datum key_json(std::string_view identity) const;
  Datum row_json(std::string_view row) const;

 private:
  Image image_of(const values::Row& row);
  Datum json(const store::TargetInfo& target, std::string_view bytes) const;

  std::vector<std::size_t> source_key_;
  values::Converter converter_;
  std::optional<transform::Projection> projection_;
  store::TargetInfo keyed_;
  store::TargetInfo whole_;  // the same without its key, so that its identities are whole rows
  std::vector<std::string> constants_;
  std::string select_;
  pg::Memory row_memory_{"mysql_cdc compared row"};
  std::string identity_;
  std::string row_;
};

bool is_whole_image(std::span<const binlog::Value> values);  // nothing is absent or a patch

}  // namespace cdc::inspect
