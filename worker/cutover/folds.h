// MySQL's collations as PostgreSQL functions, for unique keys and checks. A fold maps each character to the first that
// has the same weight on the source server, so two texts are equal in the collation if their folds are. That is nearer
// than lower() or ICU: utf8mb4_general_ci takes 'ß' for 's', utf8mb4_0900_ai_ci for 'ss', and latin1_swedish_ci for
// neither. Only the contractions of some languages, such as the Czech "ch", are beyond it.
//
// The function is plain PL/pgSQL in the target's schema, so it needs neither MySQL nor this extension afterwards.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "worker/pg/types.h"
#include "worker/source/connection.h"

namespace cdc::cutover {

class Folds {
 public:
  explicit Folds(source::Connection& connection) : connection_(connection) {}

  // SQL for DDL on the target. If the function is missing, create_missing() must run before that DDL.
  std::string call(Oid target, const std::string& collation, const std::string& argument);
  // SQL for a query that must work now. It needs with_clause() at the query's start.
  std::string evaluate(Oid target, const std::string& collation, const std::string& argument);
  std::string with_clause(const std::string& query) const;  // empty if the query needs none

  bool are_all_created() const;
  bool is_usable(const std::string& sql) const;  // it calls no missing function
  void create_missing();

 private:
  struct Function {
    std::string name;  // quoted, with its schema
    Oid target = 0;    // one that uses it
    bool exists = false;
  };
  struct Weights {
    std::string map;    // JSON, from each character that is not the first of its weight to its fold
    std::string ascii;  // the function that folds printable ASCII, if there is one
    bool has_one_astral_weight = false;
  };

  const Function& function_for(Oid target, const std::string& collation);
  const Weights& weights_of(const std::string& collation);
  static std::string body(const Weights& weights, const std::string& argument, const std::string& map);

  source::Connection& connection_;
  std::map<std::tuple<Oid, Oid, std::string>, Function> functions_;  // by schema, owner and collation
  std::map<std::string, Weights> weights_;
};

}  // namespace cdc::cutover
