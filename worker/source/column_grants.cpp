// What the servers show to such an account:
//
//                                  MySQL                               MariaDB
//   granted columns                with their ordinal positions        the same
//   an index on a denied column    listed in full                      left out
//   foreign keys                   listed; 8.0 omits denied columns    left out
#include "worker/source/column_grants.h"

#include <algorithm>
#include <vector>

#include "worker/schema/text.h"
#include "worker/source/server.h"

namespace cdc::source {
namespace {

constexpr unsigned kNoSuchIndex = 1176;
// The oldest release on which the table maps that replay/hidden_cascades.h relies on are tested.
constexpr std::uint32_t kFirstMariaWithoutDefinition = 101100;

std::string text(const Row& row, std::size_t field) { return row.at(field).value_or(""); }

void join(std::string& list, const std::string& item) { list += (list.empty() ? "" : ", ") + item; }

struct GrantedColumn {
  std::string name;
  bool nullable;
  std::string key;  // COLUMN_KEY: PRI, UNI, MUL or empty
};

struct ListedIndex {
  std::string name;
  std::string type;  // BTREE, HASH, FULLTEXT or SPATIAL
  bool unique = false;
  bool nullable = false;
  std::vector<std::string> columns{};  // empty for an expression
  std::string parts{};                 // as in CREATE TABLE

  bool identifies_rows() const { return unique && !nullable && type != "HASH" && std::ranges::count(columns, "") == 0; }
};

class Reader {
 public:
  Reader(Connection& connection, const schema::TableName& name)
      : connection_(connection), name_(name), is_mariadb_(connection.flavor() == schema::Flavor::kMariaDb) {}

  std::optional<GrantedDefinition> read() && {
    grants_.account = account(connection_);
    // This also takes the metadata lock, which information_schema does not.
    if (!may_select("1")) {
      throw Error(Error::Kind::kDenied, "the MySQL account may not read table " + schema::display(name_),
                  "Check the name, or run on MySQL: " + grant("SELECT"), kTableAccessDenied);
    }
    const Rows tables = about_table("table_type, engine, table_collation", "tables");
    if (tables.empty()) throw changing();
    const std::string type = text(tables[0], 0);
    const std::string engine = schema::fold_case(text(tables[0], 1));
    if (type != "BASE TABLE" && type != "SYSTEM VERSIONED") return std::nullopt;

    grants_.hides_foreign_keys = is_mariadb_ && engine == "innodb";
    if (engine == "mrg_myisam") throw needs_definition();  // nothing else lists the parts of a MERGE table
    if (grants_.hides_foreign_keys && connection_.version() < kFirstMariaWithoutDefinition) throw needs_definition();
    add_columns();
    add_indexes();
    require_row_key();
    add_foreign_keys();
    grants_.may_inherit_null =
        grants_.hides_foreign_keys &&
        std::ranges::any_of(columns_, [&](const GrantedColumn& each) { return each.nullable && is_indexed(each); });
    return GrantedDefinition{"CREATE TABLE " + schema::quote(name_.table) + " (" + body_ +
                                 ") ENGINE=" + literal(engine) + " COLLATE=" + literal(text(tables[0], 2)) +
                                 (type == "SYSTEM VERSIONED" ? " WITH SYSTEM VERSIONING" : ""),
                             std::move(grants_)};
  }

 private:
  Rows about_table(const std::string& fields, const std::string& view, const std::string& rest = "") {
    const std::string database = view == "referential_constraints" ? "constraint_schema" : "table_schema";
    return connection_.query("SELECT " + fields + " FROM information_schema." + view + " WHERE " + database + " = " +
                             literal(name_.database) + " AND table_name = " + literal(name_.table) + rest);
  }

  bool may_select(const std::string& list, const std::string& index_hint = "") {
    try {
      connection_.query("SELECT " + list + " FROM " + schema::quote(name_) + index_hint + " LIMIT 0");
      return true;
    } catch (const Error& error) {
      const unsigned code = error.code();
      if (code != kTableAccessDenied && code != kColumnAccessDenied && code != kNoSuchIndex) throw;
      return false;
    }
  }

  bool is_denied(const std::string& column) const {
    return !column.empty() &&
           std::ranges::none_of(columns_, [&](const auto& each) { return schema::same_name(each.name, column); });
  }

  bool has_denied_column(const ListedIndex& index) const {
    return std::ranges::any_of(index.columns, [&](const std::string& column) { return is_denied(column); });
  }

  void add_columns() {
    for (const Row& row : about_table("ordinal_position, column_name, column_type, collation_name, is_nullable, "
                                      "column_default, extra, column_key",
                                      "columns", " ORDER BY 1")) {
      const GrantedColumn& column =
          columns_.emplace_back(GrantedColumn{text(row, 1), row.at(4) == "YES", text(row, 7)});
      grants_.positions.push_back(to_number(row.at(0)) - 1);
      const std::string extra = schema::fold_case(text(row, 6));
      const auto has = [&](std::string_view words) { return extra.find(words) != std::string::npos; };
      const bool is_generated = has("virtual generated") || has("stored generated");
      // MariaDB quotes a default that is a string, and gives DEFAULT NULL as a word.
      const bool has_default = row.at(5) && !(is_mariadb_ && row.at(5) == "NULL") && !is_generated;

      join(body_, schema::quote(column.name) + ' ' + text(row, 2));
      if (row.at(3)) body_ += " COLLATE " + literal(text(row, 3));
      if (is_generated) body_ += has("stored") ? " AS (0) STORED" : " AS (0) VIRTUAL";
      body_ += column.nullable ? " NULL" : " NOT NULL";
      if (has_default) body_ += " DEFAULT (unknown())";
      if (has("auto_increment")) body_ += " AUTO_INCREMENT";
      if (has("invisible")) body_ += " INVISIBLE";
    }
    if (columns_.empty()) throw changing();
    // Denied columns at the end leave no gap in the positions.
    grants_.has_denied_columns = grants_.positions.back() + 1 != columns_.size() || !may_select("*");
  }

  // Unlike information_schema, SHOW INDEX keeps the server's order, which decides which unique key identifies a row.
  void add_indexes() {
    enum : std::size_t { kNonUnique = 1, kName = 2, kColumn = 4, kOrder = 5, kPrefix = 7, kNull = 9, kType = 10 };
    for (const Row& row : connection_.query("SHOW INDEX FROM " + schema::quote(name_))) {
      if (indexes_.empty() || indexes_.back().name != text(row, kName)) {
        indexes_.push_back({text(row, kName), text(row, kType), row.at(kNonUnique) == "0"});
      }
      ListedIndex& index = indexes_.back();
      index.nullable = index.nullable || row.at(kNull) == "YES";
      index.columns.push_back(text(row, kColumn));
      join(index.parts, row.at(kColumn) ? schema::quote(text(row, kColumn)) : "(0)");
      if (row.at(kPrefix) && index.type != "SPATIAL") index.parts += '(' + text(row, kPrefix) + ')';
      if (row.at(kOrder) == "D") index.parts += " DESC";
    }
    for (const ListedIndex& index : indexes_) {
      if (has_denied_column(index)) continue;
      const bool is_special = index.type == "FULLTEXT" || index.type == "SPATIAL";
      const std::string kind = index.unique ? "UNIQUE" : is_special ? index.type : "";
      join(body_, (index.name == "PRIMARY" ? "PRIMARY KEY" : kind + " KEY " + schema::quote(index.name)) + " (" +
                      index.parts + (index.type == "HASH" ? ") USING HASH" : ")"));
    }
  }

  // A minimal row image names its row by the server's choice of key, so no other key can stand in for that one.
  void require_row_key() {
    if (!grants_.has_denied_columns) return;
    const auto key = std::ranges::find_if(
        indexes_, [](const ListedIndex& index) { return index.name == "PRIMARY" || index.identifies_rows(); });
    const bool has_key = key != indexes_.end();
    bool is_covered = !has_key || !has_denied_column(*key);
    if (is_mariadb_ && !(has_key && key->name == "PRIMARY")) {
      // COLUMN_KEY is PRI also for the unique key that serves in place of a primary key.
      const auto is_in_key = [&](const GrantedColumn& column) {
        return (column.key == "PRI") == (has_key && std::ranges::count(key->columns, column.name) != 0);
      };
      is_covered = std::ranges::all_of(columns_, is_in_key) && !may_select("1", " FORCE INDEX (PRIMARY)");
      // A unique key that is denied in full leaves no trace. Full row images make it needless.
      if (is_covered && !has_key && describe(connection_).row_image != "FULL") throw needs_definition();
    }
    if (!is_covered) throw needs_columns("the key");
  }

  void add_foreign_keys() {
    const Rows parts = about_table(
        "constraint_name, ordinal_position, column_name, referenced_table_schema, referenced_table_name, "
        "referenced_column_name",
        "key_column_usage", " AND referenced_table_name IS NOT NULL ORDER BY 2");
    for (const Row& key : about_table("constraint_name, delete_rule, update_rule", "referential_constraints")) {
      const std::string actions = " ON DELETE " + text(key, 1) + " ON UPDATE " + text(key, 2);
      const bool cascades = actions.find("CASCADE") != std::string::npos || actions.find("NULL") != std::string::npos;
      std::vector<std::string> columns;
      std::string own_list;
      std::string parent_list;
      schema::TableName parent;
      bool is_covered = true;
      for (const Row& part : parts) {
        if (part.at(0) != key.at(0)) continue;
        columns.push_back(text(part, 2));
        is_covered = is_covered && to_number(part.at(1)) == columns.size() && !is_denied(columns.back());
        parent = {text(part, 3), text(part, 4)};
        join(own_list, schema::quote(columns.back()));
        join(parent_list, schema::quote(text(part, 5)));
      }
      if (columns.empty() || !is_covered) {
        if (cascades) throw needs_columns("foreign key " + schema::quote(text(key, 0)));
        continue;
      }
      if (cascades && may_have_more_columns(columns)) throw needs_definition();
      join(body_, "CONSTRAINT " + schema::quote(text(key, 0)) + " FOREIGN KEY (" + own_list + ") REFERENCES " +
                      schema::quote(parent) + " (" + parent_list + ')' + actions);
    }
  }

  // Whether MySQL 8 may have left denied columns off the end of a foreign key. The key's index would show them.
  bool may_have_more_columns(const std::vector<std::string>& columns) const {
    return connection_.version() >= 80000 && std::ranges::any_of(indexes_, [&](const ListedIndex& index) {
             return index.columns.size() > columns.size() && is_denied(index.columns[columns.size()]) &&
                    std::equal(columns.begin(), columns.end(), index.columns.begin(), schema::same_name);
           });
  }

  // On MariaDB. The optimizer reveals an index that is not listed, by choosing it to cover the column.
  bool is_indexed(const GrantedColumn& column) {
    const auto has_column = [&](const ListedIndex& index) {
      return std::ranges::count(index.columns, column.name) != 0;
    };
    if (!column.key.empty() || std::ranges::any_of(indexes_, has_column)) return true;
    if (!grants_.has_denied_columns || !may_select(schema::quote(column.name))) return false;
    constexpr std::size_t kChosenIndex = 5;
    const Row plan =
        connection_.query("EXPLAIN SELECT " + schema::quote(column.name) + " FROM " + schema::quote(name_)).at(0);
    return plan.at(kChosenIndex).value_or("PRIMARY") != "PRIMARY";
  }

  std::string grant(const std::string& privilege) const {
    return "GRANT " + privilege + " ON " + schema::quote(name_) + " TO " + grants_.account + ";";
  }

  Error changing() const {
    return {Error::Kind::kBusy, "the definition of table " + schema::display(name_) + " keeps changing"};
  }

  // Any privilege on the whole table allows SHOW CREATE TABLE, and this one allows nothing else.
  Error needs_definition() const {
    return {Error::Kind::kDenied,
            "the MySQL account may read columns of table " + schema::display(name_) + ", but not its definition",
            "SHOW VIEW on a table reveals its definition and no rows. Run on MySQL: " + grant("SHOW VIEW"),
            kTableAccessDenied};
  }

  Error needs_columns(const std::string& of) const {
    return {Error::Kind::kDenied,
            "the MySQL account may not read all columns of " + of + " of table " + schema::display(name_),
            "Grant those columns too, or run on MySQL: " + grant("SELECT"), kColumnAccessDenied};
  }

  Connection& connection_;
  const schema::TableName& name_;
  const bool is_mariadb_;
  schema::ColumnGrants grants_;
  std::vector<GrantedColumn> columns_;
  std::vector<ListedIndex> indexes_;
  std::string body_;  // what CREATE TABLE has in its parentheses
};

}  // namespace

std::optional<GrantedDefinition> read_granted_definition(Connection& connection, const schema::TableName& name) {
  return Reader(connection, name).read();
}

}  // namespace cdc::source
