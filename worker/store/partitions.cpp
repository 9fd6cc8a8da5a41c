// Descends the partition tree by its bounds, as get_partition_for_tuple does. RelationWriter checks the partition
// constraint again at every write.
#include "worker/store/partitions.h"

#include <algorithm>
#include <array>

#include "worker/pg/transaction.h"

#include "worker/pg/postgres.h"

extern "C" {
#include <executor/executor.h>
#include <partitioning/partbounds.h>
#include <partitioning/partdesc.h>
#include <utils/partcache.h>
#include <utils/rel.h>
}

namespace cdc::store {
namespace {

// The index of the partition for these values of the partition key, or -1. May raise.
int choose(PartitionKey key, PartitionBoundInfo bounds, Datum* values, bool* nulls) {
  const bool any_null = std::find(nulls, nulls + key->partnatts, true) != nulls + key->partnatts;
  bool equal = false;
  int index = -1;
  if (key->strategy == PARTITION_STRATEGY_HASH) {
    const uint64 hash =
        compute_partition_hash_value(key->partnatts, key->partsupfunc, key->partcollation, values, nulls);
    index = bounds->indexes[hash % bounds->nindexes];
  } else if (key->strategy == PARTITION_STRATEGY_LIST && any_null) {
    index = bounds->null_index;
  } else if (key->strategy == PARTITION_STRATEGY_LIST) {
    const int bound = partition_list_bsearch(key->partsupfunc, key->partcollation, bounds, values[0], &equal);
    if (bound >= 0 && equal) index = bounds->indexes[bound];
  } else if (!any_null) {
    const int lower =
        partition_range_datum_bsearch(key->partsupfunc, key->partcollation, bounds, key->partnatts, values, &equal);
    index = bounds->indexes[lower + 1];
  }
  return index >= 0 ? index : bounds->default_index;
}

}  // namespace

struct Partitions::Member {
  Relation relation = nullptr;
  std::optional<RelationWriter> leaf;

  // Of a partitioned table. PostgreSQL keeps the key and the descriptor for as long as the table is open.
  PartitionKey key = nullptr;
  PartitionDesc partitions = nullptr;
  std::vector<std::unique_ptr<Member>> children;
  std::vector<int> attributes;
  List* expressions = NIL;
  ExprContext* context = nullptr;  // null without expressions

  int partition_for(const RowValues& tuple) const {
    if (partitions->nparts == 0) return -1;
    std::array<Datum, PARTITION_MAX_KEYS> values{};
    std::array<bool, PARTITION_MAX_KEYS> nulls{};
    if (context != nullptr) {
      ResetExprContext(context);
      load_slot(context->ecxt_scantuple, attributes, tuple);
    }
    for (int i = 0, expression = 0; i < key->partnatts; ++i) {
      if (key->partattrs[i] == 0) {
        auto* state = static_cast<ExprState*>(list_nth(expressions, expression++));
        values[i] = ExecEvalExprSwitchContext(state, context, &nulls[i]);
      } else {
        values[i] = tuple.values[attributes[key->partattrs[i] - 1]];
        nulls[i] = tuple.nulls[attributes[key->partattrs[i] - 1]];
      }
    }
    return choose(key, partitions->boundinfo, values.data(), nulls.data());
  }
};

Partitions::Partitions(const StoreContext& context) : context_(context), root_(open_member(context.root)) {}

Partitions::~Partitions() = default;

std::unique_ptr<Partitions::Member> Partitions::open_member(Relation relation) {
  auto member = std::make_unique<Member>();
  member->relation = relation;
  members_.push_back(member.get());
  if (relation->rd_rel->relkind == RELKIND_RELATION) {
    open_.push_back(&member->leaf.emplace(context_, relation));
    return member;
  }
  if (relation->rd_rel->relkind != RELKIND_PARTITIONED_TABLE) {
    throw pg::Error(ERRCODE_T_R_SERIALIZATION_FAILURE,
                    "target table " + context_.target.name + " has just gained a foreign partition");
  }
  member->attributes = map_attributes(context_.root, relation);
  const pg::InMemory in(context_.memory);
  with_role(context_, relation->rd_rel->relowner, [&] {
    member->key = RelationGetPartitionKey(relation);
    member->partitions = RelationGetPartitionDesc(relation, true);
    if (member->key->partexprs == NIL) return;
    member->expressions = ExecInitExprList(member->key->partexprs, nullptr);
    member->context = CreateStandaloneExprContext();
    member->context->ecxt_scantuple = MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual);
  });
  member->children.resize(member->partitions->nparts);
  return member;
}

Partitions::Member& Partitions::child(Member& parent, int index) {
  std::unique_ptr<Member>& member = parent.children[index];
  if (!member) member = open_member(open_target(parent.partitions->oids[index]));
  return *member;
}

RelationWriter* Partitions::route(const RowValues& tuple) {
  Member* member = root_.get();
  while (!member->leaf) {
    const int index =
        with_role(context_, member->relation->rd_rel->relowner, [&] { return member->partition_for(tuple); });
    if (index < 0) return nullptr;
    member = &child(*member, index);
  }
  return &*member->leaf;
}

const std::vector<RelationWriter*>& Partitions::all() {
  // The list grows as children are opened.
  for (std::size_t next = 0; !all_open_ && next < members_.size(); ++next) {
    Member& member = *members_[next];
    for (std::size_t i = 0; i < member.children.size(); ++i) child(member, static_cast<int>(i));
  }
  all_open_ = true;
  return open_;
}

void Partitions::close() {
  for (Member* member : members_) {
    if (member->leaf) member->leaf->close();
    if (member->context != nullptr) pg::call([&] { ExecDropSingleTupleTableSlot(member->context->ecxt_scantuple); });
    close_target(member->relation);
  }
}

}  // namespace cdc::store
