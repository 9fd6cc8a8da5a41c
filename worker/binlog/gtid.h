// Global transaction ids of both flavours. MySQL's set holds intervals for each server UUID and tag; MariaDB's holds
// the last transaction of each domain, which stands for all before it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "worker/binlog/error.h"
#include "worker/schema/table.h"

namespace cdc::binlog {

using Uuid = std::array<std::uint8_t, 16>;

struct GtidId {
  enum class Kind { kAnonymous, kMySql, kMariaDb };
  Kind kind = Kind::kAnonymous;
  Uuid uuid{};                  // MySQL
  std::string tag;              // MySQL; mostly empty
  std::uint32_t domain = 0;     // MariaDB
  std::uint32_t server_id = 0;  // MariaDB
  std::uint64_t number = 0;
  bool operator==(const GtidId&) const = default;
};

std::string to_string(const GtidId& id);  // empty if anonymous

class GtidSet {
 public:
  GtidSet();
  GtidSet(const GtidSet& other);
  GtidSet& operator=(const GtidSet& other);
  ~GtidSet();

  // Either flavour, as the servers print it. Throws Error.
  static GtidSet parse(std::string_view text);
  // MySQL's binary form: the inverse of encode. Throws Error.
  static GtidSet decode(std::string_view bytes);

  // An anonymous id adds nothing. MariaDB's replaces the last one of its domain.
  void add(const GtidId& id);
  // The union. Of two MariaDB ids of one domain, the higher number stays.
  void add(const GtidSet& other);

  bool empty() const;
  schema::Flavor flavor() const;  // kMySql if empty
  bool contains(const GtidId& id) const;
  bool contains(const GtidSet& other) const;
  GtidSet minus(const GtidSet& other) const;  // the part that `other` does not contain
  bool operator==(const GtidSet& other) const;

  std::string to_string() const;  // on one line

 private:
  struct Members;
  std::unique_ptr<Members> members_;
};

}  // namespace cdc::binlog
