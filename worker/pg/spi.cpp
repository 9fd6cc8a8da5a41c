// Runs statements. No SPI connection is open while the caller's code runs, so that code may throw, or run more SQL.
#include "worker/pg/spi.h"

#include <algorithm>
#include <cassert>
#include <map>
#include <memory>
#include <utility>

#include "worker/pg/error.h"
#include "worker/pg/transaction.h"

#include "worker/pg/compat.h"

extern "C" {
#include <access/htup_details.h>
#include <access/xact.h>
#include <catalog/pg_type.h>
#include <executor/spi.h>
#include <parser/parse_param.h>
#include <tcop/tcopprot.h>
#include <utils/snapmgr.h>
}

namespace cdc::pg {
namespace {

constexpr std::size_t kMostPlans = 1000;
constexpr std::size_t kBatchBytes = 2 << 20;
constexpr long kMostBatchRows = 2000;

// Runs `body` between SPI_connect and SPI_finish. After an Error, the transaction's abort closes the connection.
template <typename F>
void connected(F body) {
  assert(IsTransactionState());
  const InMemory callers(CurrentMemoryContext);
  call([] { SPI_connect(); });
  body();
  call([] { SPI_finish(); });
}

void require_success(int code) {
  if (code < 0) throw Error(ERRCODE_INTERNAL_ERROR, std::string("SPI failed: ") + SPI_result_code_string(code));
}

struct Plan {
  std::unique_ptr<_SPI_plan, int (*)(SPIPlanPtr)> handle{nullptr, SPI_freeplan};
  std::vector<Oid> types;
};

// Replaces each InvalidOid in `types` by the type that the parser infers for that parameter.
void infer_types(const std::string& sql, std::vector<Oid>& types) {
  struct Variables {
    Oid* types;
    int count;
  };
  // The parser grows the array if the statement has more parameters than were given.
  Variables variables{static_cast<Oid*>(call([&] { return palloc(types.size() * sizeof(Oid)); })),
                      static_cast<int>(types.size())};
  std::copy(types.begin(), types.end(), variables.types);
  const ParserSetupHook setup = [](ParseState* state, void* argument) {
    auto* found = static_cast<Variables*>(argument);
    setup_parse_variable_parameters(state, &found->types, &found->count);
  };
  call([&] { SPI_prepare_params(sql.c_str(), setup, &variables, 0); });
  std::transform(variables.types, variables.types + types.size(), types.begin(),
                 [](Oid type) { return type == InvalidOid || type == UNKNOWNOID ? TEXTOID : type; });
}

std::shared_ptr<Plan> make_plan(const std::string& sql, std::vector<Oid> types) {
  if (std::find(types.begin(), types.end(), InvalidOid) != types.end()) infer_types(sql, types);
  auto plan = std::make_shared<Plan>();
  SPIPlanPtr handle = call([&] { return SPI_prepare(sql.c_str(), static_cast<int>(types.size()), types.data()); });
  if (handle == nullptr) require_success(SPI_result);
  require_success(call([&] { return SPI_keepplan(handle); }));
  plan->handle.reset(handle);
  plan->types = std::move(types);
  return plan;
}

std::shared_ptr<Plan> find_plan(const std::string& sql, const std::vector<Param>& params) {
  // Never destroyed: PostgreSQL's memory is not to be touched at exit.
  static auto& plans = *new std::map<std::pair<std::string, std::vector<Oid>>, std::shared_ptr<Plan>>;
  if (params.empty()) return make_plan(sql, {});
  std::pair<std::string, std::vector<Oid>> key{sql, {}};
  for (const Param& param : params) key.second.push_back(param.type);
  // An invalidated plan is made anew, not just replanned: after DDL the parser may infer other parameter types.
  if (const auto found = plans.find(key); found != plans.end() && SPI_plan_is_valid(found->second->handle.get())) {
    return found->second;
  }
  std::shared_ptr<Plan> plan = make_plan(sql, key.second);
  if (plans.size() >= kMostPlans) plans.clear();
  plans[std::move(key)] = plan;
  return plan;
}

struct Bound {
  std::shared_ptr<Plan> plan;
  std::vector<Datum> values;
  std::string nulls;
};

Bound bind_params(const std::string& sql, const std::vector<Param>& params) {
  Bound bound{find_plan(sql, params), {}, {}};
  for (std::size_t i = 0; i < params.size(); ++i) {
    bound.values.push_back(params[i].is_null ? 0 : params[i].as(bound.plan->types[i]));
    bound.nulls += params[i].is_null ? 'n' : ' ';
  }
  return bound;
}

// In REPEATABLE READ a statement gets the latest snapshot explicitly, so that it sees the worker's commits.
void run(const std::string& sql, const std::vector<Param>& params) {
  const bool keeps_snapshot = IsolationUsesXactSnapshot();
  const auto is_script = [&] {
    const InternalQuery parsing(sql);
    return call([&] { return list_length(pg_parse_query(sql.c_str())); }) > 1;
  };
  // A script cannot be prepared, as one statement may create what the next one names.
  if (params.empty() && (!keeps_snapshot || is_script())) {
    require_success(call([&] { return SPI_execute(sql.c_str(), false, 0); }));
    return;
  }
  Bound bound = bind_params(sql, params);
  require_success(call([&] {
    return SPI_execute_snapshot(bound.plan->handle.get(), bound.values.data(), bound.nulls.c_str(),
                                keeps_snapshot ? GetLatestSnapshot() : InvalidSnapshot, InvalidSnapshot, false, true,
                                0);
  }));
}

std::optional<std::string> read_field(HeapTuple tuple, TupleDesc descriptor, int column) {
  bool is_null = false;
  const Datum value = call([&] { return SPI_getbinval(tuple, descriptor, column, &is_null); });
  if (is_null) return std::nullopt;
  if (SPI_gettypeid(descriptor, column) != BYTEAOID)
    return call([&] { return SPI_getvalue(tuple, descriptor, column); });
  const bytea* bytes = call([&] { return DatumGetByteaPP(value); });
  return std::string(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
}

}  // namespace

std::vector<Record> query(const std::string& sql, const std::vector<Param>& params) {
  std::vector<Record> records;
  connected([&] {
    run(sql, params);
    const SPITupleTable* table = SPI_tuptable;
    for (std::uint64_t row = 0; table != nullptr && row < table->numvals; ++row) {
      std::vector<std::optional<std::string>> fields;
      for (int column = 1; column <= table->tupdesc->natts; ++column) {
        fields.push_back(read_field(table->vals[row], table->tupdesc, column));
      }
      records.emplace_back(std::move(fields));
    }
  });
  return records;
}

std::uint64_t execute(const std::string& sql, const std::vector<Param>& params) {
  std::uint64_t processed = 0;
  connected([&] {
    run(sql, params);
    processed = SPI_processed;
  });
  return processed;
}

void for_each(const std::string& sql, const std::vector<Param>& params,
              const std::function<void(std::span<const Datum> values, std::span<const bool> nulls)>& row) {
  Portal cursor = nullptr;
  connected([&] {
    Bound bound = bind_params(sql, params);
    cursor = call([&] {
      // A read-only cursor takes the active snapshot.
      CommandCounterIncrement();
      PushActiveSnapshot(GetLatestSnapshot());
      Portal opened =
          SPI_cursor_open(nullptr, bound.plan->handle.get(), bound.values.data(), bound.nulls.c_str(), true);
      PopActiveSnapshot();
      return opened;
    });
  });

  const auto columns = static_cast<std::size_t>(cursor->tupDesc->natts);
  std::vector<Datum> values(columns);
  const auto nulls = std::make_unique<bool[]>(columns);
  Memory batch_memory{"mysql_cdc cursor rows"};
  std::vector<HeapTuple> batch;
  // The fetch size starts at one row and grows while a batch stays under kBatchBytes, since rows can be of any width.
  for (long wanted = 1; wanted > 0;) {
    std::size_t bytes = 1;
    connected([&] {
      call([&] { SPI_cursor_fetch(cursor, true, wanted); });
      const InMemory in_batch(batch_memory.get());
      batch.resize(SPI_processed);
      call([&] {
        for (std::size_t i = 0; i < batch.size(); ++i) {
          batch[i] = heap_copytuple(SPI_tuptable->vals[i]);
          bytes += batch[i]->t_len;
        }
      });
    });
    for (HeapTuple tuple : batch) {
      heap_deform_tuple(tuple, cursor->tupDesc, values.data(), nulls.get());
      row(values, {nulls.get(), columns});
    }
    batch_memory.reset();
    const auto fitting = static_cast<long>(kBatchBytes * batch.size() / bytes);
    wanted = std::cmp_less(batch.size(), wanted) ? 0 : std::clamp(fitting, 1L, std::min(wanted * 4, kMostBatchRows));
  }
  call([&] { SPI_cursor_close(cursor); });
}

}  // namespace cdc::pg
