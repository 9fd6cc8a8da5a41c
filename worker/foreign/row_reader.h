// The select list of a scan, and the way from its fields to a tuple. That is the way of a copied row: source/fields.h,
// values::Converter, and a transform::Cast where the declared type is not the natural one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/foreign/binding.h"
#include "worker/pg/transaction.h"
#include "worker/transform/cast.h"
#include "worker/values/converter.h"

namespace cdc::foreign {

std::string select_list(const Binding& binding);  // "1" if no column is needed

class RowReader {
 public:
  // The binding must outlive it. Casts and domains' checks run as `owner`. Raises if a declared type cannot work.
  RowReader(const Binding& binding, Oid owner);

  // Sets the bound attributes in a tuple's arrays, and allocates in the current memory context.
  void read(source::RawRow fields, Datum* values, bool* nulls);

 private:
  const Binding& binding_;
  const Oid owner_;
  const schema::Table table_;  // of the bound columns
  values::Converter converter_;
  const pg::Memory memory_{"mysql_cdc foreign table casts"};
  std::vector<transform::Cast> casts_;
  bool has_casts_ = false;
  bool has_users_code_ = false;
  std::vector<binlog::Value> parsed_;
};

}  // namespace cdc::foreign
