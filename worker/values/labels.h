// Converts between the text of ENUM and SET values and their binlog form: a 1-based index, and a bit mask.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "worker/binlog/value.h"
#include "worker/schema/table.h"

namespace cdc::values {

// As SELECT shows it. Nothing if the definition lacks a label, or the server did not reveal it.
std::optional<std::string_view> label_text(const schema::Column& column, std::uint64_t value, binlog::Arena& arena);

std::optional<std::uint64_t> label_value(const schema::Column& column, std::string_view text);

}  // namespace cdc::values
