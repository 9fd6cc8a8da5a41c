// Reading or changing all rows of a table as its owner, whatever policies it has.
#pragma once

#include "worker/pg/role.h"

namespace cdc::pg {

// AsRole for the relation's owner, who is then exempt from FORCE ROW LEVEL SECURITY, as in PostgreSQL's own checks of
// foreign keys. A policy that hid a row would leave it wrong. An AsRole inside it is not exempt.
class AsOwner {
 public:
  explicit AsOwner(Oid relation);

 private:
  AsRole role_;
};

}  // namespace cdc::pg
