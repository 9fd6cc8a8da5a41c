// The Feed that an Applier makes for each mapping.
#pragma once

#include <memory>

#include "worker/apply/batch.h"

namespace cdc::apply {

std::unique_ptr<Feed> make_feed(Batches& all, const catalog::Mapping& mapping, const schema::Table& table);

}  // namespace cdc::apply
