// Changes are gathered in memory and stored many to a row, since an INSERT for each would cost more than the change.
// An entry too many is harmless, so a rolled-back subtransaction takes nothing back.
#include "worker/precheck/change_log.h"

#include <algorithm>
#include <map>
#include <utility>

#include "worker/catalog/access.h"
#include "worker/pg/error.h"
#include "worker/pg/spi.h"
#include "worker/precheck/parking.h"

#include "worker/pg/postgres.h"
extern "C" {
#include <access/xact.h>
#include <catalog/pg_type_d.h>
#include <commands/trigger.h>
#include <executor/spi.h>
#include <lib/stringinfo.h>
#include <utils/datum.h>
#include <utils/json.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
}

namespace cdc::precheck {
namespace {

struct Entry {
  std::vector<ItemPointerData> tids;
  std::string lost_keys;  // JSON objects, with commas between them
  std::size_t size = 0;
};

struct Gathered {
  std::map<Oid, std::vector<Entry>> entries;
  std::size_t size = 0;
  SubTransactionId subtransaction = InvalidSubTransactionId;  // of all entries; invalid if there are several
};

constexpr std::size_t kMostGathered = 20'000;

Gathered gathered;
bool has_logged = false;

void on_transaction_event(XactEvent event, void* /*argument*/) {
  if (event == XACT_EVENT_ABORT) gathered = {};
  if ((event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE) || gathered.size == 0) return;
  PushActiveSnapshot(GetTransactionSnapshot());
  pg::entry(flush_change_log);
  PopActiveSnapshot();
}

// These three run inside pg::call, so they may raise and must own nothing.

int attribute_named(const TriggerData& trigger, const char* name) {
  return std::max(SPI_fnumber(RelationGetDescr(trigger.tg_relation), name), 0);
}

bool is_marked(const TriggerData& trigger, TupleTableSlot* row) {
  const int number = attribute_named(trigger, trigger.tg_trigger->tgargs[0]);
  bool is_null = true;
  return number != 0 && slot_getattr(row, number, &is_null) != 0 && !is_null;
}

// The old row's referenced values as a JSON object, or null if children can still find them.
const char* lost_key(const TriggerData& trigger) {
  const Trigger& definition = *trigger.tg_trigger;
  if (definition.tgnargs < 2 || TRIGGER_FIRED_BY_INSERT(trigger.tg_event) || is_marked(trigger, trigger.tg_trigslot)) {
    return nullptr;
  }
  const TupleDesc descriptor = RelationGetDescr(trigger.tg_relation);
  bool is_lost = TRIGGER_FIRED_BY_DELETE(trigger.tg_event) || is_marked(trigger, trigger.tg_newslot);
  for (int i = 1; i < definition.tgnargs && !is_lost; ++i) {
    const int number = attribute_named(trigger, definition.tgargs[i]);
    if (number == 0) continue;
    const auto* column = TupleDescAttr(descriptor, number - 1);
    bool was_null = false, is_null = false;
    const Datum before = slot_getattr(trigger.tg_trigslot, number, &was_null);
    const Datum after = slot_getattr(trigger.tg_newslot, number, &is_null);
    is_lost = !was_null && (is_null || !datum_image_eq(before, after, column->attbyval, column->attlen));
  }
  if (!is_lost) return nullptr;

  StringInfoData json;
  initStringInfo(&json);
  appendStringInfoChar(&json, '{');
  for (int i = 1; i < definition.tgnargs; ++i) {
    const int number = attribute_named(trigger, definition.tgargs[i]);
    bool is_null = true;
    const Datum value = number == 0 ? 0 : slot_getattr(trigger.tg_trigslot, number, &is_null);
    if (is_null) continue;
    const Oid type = getBaseType(TupleDescAttr(descriptor, number - 1)->atttypid);
    Oid output = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &output, &is_varlena);
    if (json.len > 1) appendStringInfoChar(&json, ',');
    escape_json(&json, definition.tgargs[i]);
    appendStringInfoChar(&json, ':');
    // Another session reads the value, under its own DateStyle.
    const bool is_date = type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
    escape_json(&json,
                is_date ? JsonEncodeDateTime(nullptr, value, type, nullptr) : OidOutputFunctionCall(output, value));
  }
  appendStringInfoChar(&json, '}');
  return json.data;
}

}  // namespace

void start_logging(Oid target, const std::string& flag, const std::vector<std::string>& referenced) {
  std::string arguments = pg::quote_text(flag);
  std::string stored = flag + '\0';
  for (const std::string& column : referenced) {
    arguments += ", " + pg::quote_text(column);
    stored += column + '\0';
  }
  const auto present =
      catalog::query("SELECT tgargs FROM pg_trigger WHERE tgrelid = $1 AND tgname = $2 AND tgenabled = 'A'",
                     {target, catalog::kLogTrigger});
  if (!present.empty() && present[0].text(0) == stored) return;
  const std::string name = pg::relation_name(target);
  catalog::execute(std::string("CREATE OR REPLACE TRIGGER ") + catalog::kLogTrigger +
                   " AFTER INSERT OR UPDATE OR DELETE ON " + name +
                   " FOR EACH ROW EXECUTE FUNCTION mysql_cdc.log_change(" + arguments + ")");
  catalog::execute("ALTER TABLE " + name + " ENABLE ALWAYS TRIGGER " + catalog::kLogTrigger);
}

void log_change(const TriggerData& trigger) {
  if (!TRIGGER_FIRED_AFTER(trigger.tg_event) || !TRIGGER_FIRED_FOR_ROW(trigger.tg_event)) {
    throw pg::Error(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, "log_change() must fire after each row");
  }
  [[maybe_unused]] static const bool is_registered = pg::call([] {
    RegisterXactCallback(on_transaction_event, nullptr);
    return true;
  });
  const bool is_delete = TRIGGER_FIRED_BY_DELETE(trigger.tg_event);
  const char* key = pg::call([&] { return lost_key(trigger); });
  if (is_delete && key == nullptr) return;

  std::vector<Entry>& entries = gathered.entries[RelationGetRelid(trigger.tg_relation)];
  if (entries.empty() || entries.back().size >= catalog::kRowsPerEntry) entries.emplace_back();
  Entry& entry = entries.back();
  if (!is_delete) {
    entry.tids.push_back(
        (TRIGGER_FIRED_BY_INSERT(trigger.tg_event) ? trigger.tg_trigslot : trigger.tg_newslot)->tts_tid);
  }
  if (key != nullptr) entry.lost_keys.append(entry.lost_keys.empty() ? "" : ",").append(key);
  ++entry.size;

  // A subtransaction may store only its own entries, or its rollback would lose those of changes that stay.
  const SubTransactionId current = GetCurrentSubTransactionId();
  gathered.subtransaction =
      gathered.size == 0 || gathered.subtransaction == current ? current : InvalidSubTransactionId;
  if (++gathered.size >= kMostGathered && (gathered.subtransaction == current || !IsSubTransaction()))
    flush_change_log();
}

void flush_change_log() {
  if (gathered.size == 0) return;
  // Unless they are this subtransaction's own, the entries are kept, and the commit stores them again.
  const bool is_safe = !IsSubTransaction() || gathered.subtransaction == GetCurrentSubTransactionId();
  const Gathered taken = is_safe ? std::exchange(gathered, {}) : gathered;
  if (!catalog::is_installed()) return;
  for (const auto& [target, entries] : taken.entries) {
    const std::optional<catalog::Preparation> preparation = catalog::find_preparation(target);
    if (!preparation) continue;
    for (const Entry& entry : entries) {
      std::vector<std::string> tids;
      tids.reserve(entry.tids.size());
      for (const ItemPointerData& tid : entry.tids) {
        tids.push_back("(" + std::to_string(ItemPointerGetBlockNumberNoCheck(&tid)) + "," +
                       std::to_string(ItemPointerGetOffsetNumberNoCheck(&tid)) + ")");
      }
      catalog::add_suspects(target, catalog::kUnchecked, tids, "[" + entry.lost_keys + "]");
      if (preparation->parking != 0) forget_revived(*preparation, tids);
    }
    has_logged = true;
  }
}

bool take_logged_hint() { return std::exchange(has_logged, false); }

// Disabling a trigger, even for a moment, gives its row a new xmin.
std::string fingerprint(Oid target, Oid parent) {
  const auto of = [](Oid table) {
    const auto rows = catalog::query(R"(
        SELECT concat_ws(' ', c.oid, relfilenode, t.oid, t.xmin,
                         (SELECT md5(string_agg(concat_ws(' ', attnum, attname, atttypid, attcollation), ',' ORDER BY attnum))
                          FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0))
        FROM pg_class c JOIN pg_trigger t ON tgrelid = c.oid
        WHERE c.oid = $1 AND relpersistence = 'p' AND tgname = $2 AND tgenabled = 'A')",
                                     {table, catalog::kLogTrigger});
    return rows.empty() ? "" : rows[0].text(0);
  };
  std::string own = of(target);
  if (parent == 0 || own.empty()) return own;
  const std::string other = of(parent);
  return other.empty() ? other : own + " / " + other;
}

}  // namespace cdc::precheck
