// The parts of a SELECT that reads a table by its key, and the Chunk that its rows go into.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "worker/source/chunks.h"

namespace cdc::source {

// The request must outlive it.
class Select {
 public:
  Select(const Connection& connection, const ChunkRequest& request);

  const std::string& columns() const { return columns_; }
  const std::string& from() const { return from_; }
  std::string order() const;
  // Whether the index gives that order. One on prefixes does not, so MySQL sorts all that a condition lets through.
  bool index_is_ordered() const;
  bool has_large_values() const;

  // Conditions.
  std::string after(std::span<const binlog::Value> key) const { return compare(key, true); }
  std::string up_to(std::span<const binlog::Value> key) const { return compare(key, false); }
  std::string among(std::span<const std::string> packed_keys) const;

  std::string key_columns() const;
  std::string pack_key_fields(RawRow fields) const;  // of a row of key_columns()

  Chunk empty_chunk() const;
  std::size_t append(Chunk& chunk, RawRow fields) const;  // of a row of columns(); returns the bytes that it takes
  std::string pack_key(std::span<const binlog::Value> row) const;

 private:
  struct Part {
    std::size_t column;
    bool descending;
  };
  std::string compare(std::span<const binlog::Value> key, bool later) const;

  const schema::Table& table_;
  const schema::Index* index_;
  std::vector<Part> parts_;
  std::vector<std::size_t> matched_;  // the columns of among()
  std::vector<std::size_t> selected_;
  std::string columns_;
  std::string from_;
};

// Throws unless the connection reached the server of the request's checkpoint.
void require_same_server(const Connection& connection, const ChunkRequest& request);

}  // namespace cdc::source
