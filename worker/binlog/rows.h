// Decodes the rows of one row event. It allocates only from the arena, for decimals, padding and compressed columns.
#pragma once

#include <span>
#include <string_view>

#include "worker/binlog/event.h"
#include "worker/binlog/layout.h"
#include "worker/binlog/value.h"

namespace cdc::binlog {

class RowReader {
 public:
  // The layout must outlive the reader.
  RowReader(const TableLayout& layout, const Rows& rows);

  // Decodes the next row, or returns false. An insert fills `after`, a delete `before`, and an update both; the other
  // span is not touched and may be empty. Each has layout.column_count values, which point into the event or the arena.
  bool next(std::span<Value> before, std::span<Value> after, Arena& arena);

  // Whether every image has every column, so that no value is Absent. One may still be a JsonPatch.
  bool full_images() const;

 private:
  // The columns that each row's image has.
  struct Image {
    std::string_view bitmap;
    std::size_t count = 0;
  };

  void read_image(const Image& image, bool may_patch, std::span<Value> values, Arena& arena);

  const TableLayout* layout_;
  Rows::Kind kind_;
  bool partial_json_;
  Image before_;
  Image after_;
  std::string_view rest_;
  bool has_empty_row_ = false;
};

}  // namespace cdc::binlog
