// The text of ENUM and SET values, which come as a number and as bits, and the way back.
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
