// GTID sets. No server's entry is ever empty, so that equal sets have equal members.
#include "worker/binlog/gtid.h"

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <boost/icl/interval_set.hpp>
#include <limits>
#include <map>
#include <vector>

#include "worker/binlog/cursor.h"
#include "worker/schema/numbers.h"

namespace cdc::binlog {
namespace {

using Interval = boost::icl::right_open_interval<std::uint64_t>;
using Intervals = boost::icl::interval_set<std::uint64_t, std::less, Interval>;
using TaggedUuid = std::pair<Uuid, std::string>;  // a server and a tag

constexpr std::uint64_t kNumberLimit = std::numeric_limits<std::int64_t>::max();
constexpr std::size_t kMaxTagSize = 32;
constexpr std::uint64_t kTaggedEncoding = 1;

struct Last {
  std::uint32_t server_id = 0;
  std::uint64_t number = 0;
  bool operator==(const Last&) const = default;
  // The same number from another server is another transaction: the two histories have diverged.
  bool covers(const Last& other) const { return other.number < number || other == *this; }
};

std::string uuid_text(const Uuid& uuid) {
  std::string text;
  boost::algorithm::hex_lower(uuid, std::back_inserter(text));
  for (const std::size_t dash : {8, 13, 18, 23}) text.insert(dash, 1, '-');
  return text;
}

[[noreturn]] void reject(std::string_view part, std::string_view expected) {
  throw Error("malformed GTID set: \"" + std::string(part.substr(0, 80)) + "\" is not " + std::string(expected));
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  constexpr std::string_view kSpace = " \t\r\n";
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    std::string_view part = text.substr(start, end - start);
    part.remove_prefix(std::min(part.find_first_not_of(kSpace), part.size()));
    parts.push_back(part.substr(0, part.find_last_not_of(kSpace) + 1));
    start = end + 1;
  }
  return parts;
}

template <typename Number>
Number parse_number(std::string_view text) {
  if (const auto number = schema::parse_number<Number>(text)) return *number;
  reject(text, "a number in range");
}

Uuid parse_uuid(std::string_view text) {
  std::string digits(text);
  std::erase(digits, '-');
  Uuid uuid{};
  if (digits.size() != 2 * uuid.size() || digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
    reject(text, "a UUID");
  }
  boost::algorithm::unhex(digits, uuid.begin());
  return uuid;
}

std::string parse_tag(std::string_view text) {
  std::string tag(text);
  for (char& c : tag) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  if (tag.size() > kMaxTagSize || tag.find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789") != std::string::npos ||
      tag.find_first_of("0123456789") == 0) {
    reject(text, "a tag");
  }
  return tag;
}

Interval checked_interval(std::uint64_t first, std::uint64_t last) {
  if (first == 0 || last < first || last >= kNumberLimit) {
    reject(std::to_string(first) + '-' + std::to_string(last), "a range of transactions");
  }
  return {first, last + 1};
}

Interval parse_interval(std::string_view text) {
  const std::vector<std::string_view> bounds = split(text, '-');
  if (bounds.size() > 2) reject(text, "a range of transactions");
  return checked_interval(parse_number<std::uint64_t>(bounds.front()), parse_number<std::uint64_t>(bounds.back()));
}

}  // namespace

struct GtidSet::Members {
  std::map<TaggedUuid, Intervals> origins;
  std::map<std::uint32_t, Last> domains;
};

std::string to_string(const GtidId& id) {
  if (id.kind == GtidId::Kind::kAnonymous) return {};
  if (id.kind == GtidId::Kind::kMariaDb) {
    return std::to_string(id.domain) + '-' + std::to_string(id.server_id) + '-' + std::to_string(id.number);
  }
  return uuid_text(id.uuid) + ':' + (id.tag.empty() ? "" : id.tag + ':') + std::to_string(id.number);
}

GtidSet::GtidSet() : members_(std::make_unique<Members>()) {}
GtidSet::GtidSet(const GtidSet& other) : members_(std::make_unique<Members>(*other.members_)) {}
GtidSet::~GtidSet() = default;

GtidSet& GtidSet::operator=(const GtidSet& other) {
  if (this != &other) *members_ = *other.members_;
  return *this;
}

GtidSet GtidSet::parse(std::string_view text) {
  GtidSet set;
  const bool mysql = text.find(':') != std::string_view::npos;
  for (const std::string_view item : split(text, ',')) {
    if (item.empty()) continue;
    const std::vector<std::string_view> parts = split(item, mysql ? ':' : '-');
    if (!mysql) {
      if (parts.size() != 3) reject(item, "uuid:numbers or domain-server-number");
      set.members_->domains[parse_number<std::uint32_t>(parts[0])] = {parse_number<std::uint32_t>(parts[1]),
                                                                      parse_number<std::uint64_t>(parts[2])};
      continue;
    }
    TaggedUuid origin(parse_uuid(parts[0]), "");
    for (std::size_t i = 1; i < parts.size(); ++i) {
      const bool is_tag = !parts[i].empty() && parts[i].front() > '9' && i + 1 < parts.size();
      if (is_tag) {
        origin.second = parse_tag(parts[i]);
      } else {
        set.members_->origins[origin].add(parse_interval(parts[i]));
      }
    }
  }
  return set;
}

GtidSet GtidSet::decode(std::string_view bytes) {
  Cursor in(bytes, "GTID set");
  std::uint64_t count = in.u64();
  // With tags, the first and the last byte of the count name the encoding.
  const std::uint64_t encoding = count >> 56;
  if (encoding > kTaggedEncoding) in.fail("its encoding " + std::to_string(encoding) + " is not known");
  if (encoding == kTaggedEncoding) count = count << 8 >> 16;
  GtidSet set;
  for (; count > 0; --count) {
    TaggedUuid origin;
    std::ranges::copy(in.bytes(origin.first.size()), origin.first.begin());
    if (encoding == kTaggedEncoding) origin.second = parse_tag(in.bytes(in.varint()));
    for (std::uint64_t intervals = in.u64(); intervals > 0; --intervals) {
      const std::uint64_t first = in.u64();
      set.members_->origins[origin].add(checked_interval(first, in.u64() - 1));
    }
  }
  return set;
}

void GtidSet::add(const GtidId& id) {
  if (id.kind == GtidId::Kind::kMariaDb) {
    members_->domains[id.domain] = {id.server_id, id.number};
  } else if (id.kind == GtidId::Kind::kMySql) {
    const Interval one = checked_interval(id.number, id.number);
    members_->origins[{id.uuid, parse_tag(id.tag)}].add(one);
  }
}

void GtidSet::add(const GtidSet& other) {
  if (this == &other) return;
  for (const auto& [origin, intervals] : other.members_->origins) members_->origins[origin] += intervals;
  for (const auto& [domain, last] : other.members_->domains) {
    Last& mine = members_->domains.try_emplace(domain, last).first->second;
    if (mine.number < last.number) mine = last;
  }
}

bool GtidSet::empty() const { return members_->origins.empty() && members_->domains.empty(); }

schema::Flavor GtidSet::flavor() const {
  return members_->domains.empty() ? schema::Flavor::kMySql : schema::Flavor::kMariaDb;
}

bool GtidSet::contains(const GtidId& id) const {
  if (id.kind == GtidId::Kind::kMariaDb) {
    const auto found = members_->domains.find(id.domain);
    return found != members_->domains.end() && found->second.covers({id.server_id, id.number});
  }
  const auto found = members_->origins.find({id.uuid, id.tag});
  return id.kind == GtidId::Kind::kMySql && found != members_->origins.end() && id.number < kNumberLimit &&
         boost::icl::contains(found->second, id.number);
}

bool GtidSet::contains(const GtidSet& other) const { return other.minus(*this).empty(); }

GtidSet GtidSet::minus(const GtidSet& other) const {
  GtidSet rest(*this);
  for (const auto& [origin, intervals] : other.members_->origins) {
    const auto found = rest.members_->origins.find(origin);
    if (found != rest.members_->origins.end() && (found->second -= intervals).empty()) {
      rest.members_->origins.erase(found);
    }
  }
  for (const auto& [domain, last] : other.members_->domains) {
    const auto found = rest.members_->domains.find(domain);
    if (found != rest.members_->domains.end() && last.covers(found->second)) rest.members_->domains.erase(found);
  }
  return rest;
}

bool GtidSet::operator==(const GtidSet& other) const {
  return members_->origins == other.members_->origins && members_->domains == other.members_->domains;
}

std::string GtidSet::to_string() const {
  std::string text;
  const Uuid* previous = nullptr;
  for (const auto& [origin, intervals] : members_->origins) {
    if (previous == nullptr || *previous != origin.first) text += (text.empty() ? "" : ",") + uuid_text(origin.first);
    previous = &origin.first;
    if (!origin.second.empty()) text += ':' + origin.second;
    for (const Interval& interval : intervals) {
      text += ':' + std::to_string(interval.lower());
      if (interval.upper() - 1 > interval.lower()) text += '-' + std::to_string(interval.upper() - 1);
    }
  }
  for (const auto& [domain, last] : members_->domains) {
    if (!text.empty()) text += ',';
    text += binlog::to_string(GtidId{GtidId::Kind::kMariaDb, {}, {}, domain, last.server_id, last.number});
  }
  return text;
}

}  // namespace cdc::binlog
