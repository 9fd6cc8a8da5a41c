// Pairs the columns of a foreign table with those that its MySQL table has at this moment. It is made anew for each
// plan and each scan, so neither relies on what MySQL's types were at CREATE FOREIGN TABLE.
#pragma once

#include <string>
#include <vector>

#include "worker/foreign/remote_table.h"
#include "worker/foreign/session.h"
#include "worker/values/types.h"

namespace cdc::foreign {

struct BoundColumn {
  int attribute = 0;
  std::string name;     // in PostgreSQL
  values::PgType type;  // as declared
  Oid base_type = 0;    // the same, but for a domain
  bool not_null = false;
  schema::Column remote;
  bool in_view = false;   // MySQL may compute it
  std::string time_zone;  // set only if its DATETIME values are read in that zone
};

struct Binding {
  RemoteTable table;
  std::vector<BoundColumn> columns;

  const BoundColumn* find(int attribute) const;
};

// A session on the foreign table's server, with the role's user mapping.
std::unique_ptr<Session> session_for(Oid relation, Oid role);

// kLocked begins a MySQL transaction that holds the table's metadata lock, so that the binding stays right until the
// session is given back.
enum class Definition { kUnlocked, kLocked };
// Binds only those attributes, and raises if MySQL lacks one of them.
Binding bind_columns(Session& session, Oid relation, const std::vector<int>& attributes, Definition definition);

}  // namespace cdc::foreign
