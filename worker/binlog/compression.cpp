// zstd and zlib around events and values. The input may lie about its size, so no claim is taken on trust.
#include "worker/binlog/compression.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <new>

#include "worker/binlog/cursor.h"

namespace cdc::binlog {
namespace {

constexpr std::size_t kChunkSize = std::size_t{128} << 10;
constexpr std::size_t kTypeOffset = 4;

void check_size(std::uint64_t size, const char* what) {
  if (size <= kMaxEventSize) return;
  throw Error(std::string("a ") + what + " holds " + std::to_string(size) + " bytes in one piece, but the limit is " +
              std::to_string(kMaxEventSize));
}

// MariaDB's form: a byte whose top bits name zlib and whose low bits count the bytes of the size; the size; the data.
// The bit between them marks data without zlib's own header.
std::size_t inflated_size(Cursor& in, bool& headerless) {
  const std::uint8_t first = in.u8();
  const std::size_t width = first & 7;
  if (first >> 4 != 8 || width == 0 || width > 4) in.fail("its compression is not known");
  headerless = (first & 8) != 0;
  const std::uint64_t size = in.big(width);
  check_size(size, "compressed event or value");
  constexpr std::uint64_t kBestRatio = 1032;  // of deflate
  if (size > in.size() * kBestRatio) in.fail("it claims more bytes than it can hold");
  return size;
}

void inflate_into(const Cursor& in, bool headerless, std::span<char> out) {
  z_stream stream{};
  if (inflateInit2(&stream, headerless ? -MAX_WBITS : MAX_WBITS) != Z_OK) throw std::bad_alloc();
  stream.next_in = reinterpret_cast<const Bytef*>(in.rest().data());
  stream.avail_in = static_cast<uInt>(in.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  const int result = inflate(&stream, Z_FINISH);
  inflateEnd(&stream);
  if (result != Z_STREAM_END || stream.avail_out != 0) in.fail("it does not expand to the size that it claims");
}

}  // namespace

struct PayloadReader::State {
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context{nullptr, ZSTD_freeDCtx};
  Payload payload;
  ZSTD_inBuffer input{};
  bool frame_open = false;
  std::uint64_t expanded = 0;
  std::string buffer;        // used as raw storage: size() is the capacity
  std::string_view pending;  // the bytes that are not handed out yet

  // Returns false if the payload ends before that many bytes are pending.
  bool fill(std::size_t wanted) {
    while (pending.size() < wanted) {
      if (!payload.compressed || (input.pos == input.size && !frame_open)) return false;
      const std::size_t kept = pending.size();
      if (pending.data() != buffer.data()) std::ranges::copy(pending, buffer.begin());
      if (buffer.size() < kept + kChunkSize) buffer.resize(std::max(kept + kChunkSize, std::min(wanted, 2 * kept)));
      ZSTD_outBuffer output{buffer.data(), buffer.size(), kept};
      const std::size_t consumed = input.pos;
      const std::size_t result = ZSTD_decompressStream(context.get(), &output, &input);
      pending = std::string_view(buffer.data(), output.pos);
      if (ZSTD_isError(result) != 0) fail(ZSTD_getErrorName(result));
      frame_open = result != 0;
      expanded += output.pos - kept;
      if (expanded > payload.expanded_size) fail("it expands to more bytes than it claims");
      if (output.pos == kept && input.pos == consumed) return false;
    }
    return true;
  }

  [[noreturn]] static void fail(const std::string& why) { throw Error("malformed compressed transaction: " + why); }
};

PayloadReader::PayloadReader() : state_(std::make_unique<State>()) {}
PayloadReader::~PayloadReader() = default;

void PayloadReader::open(const Payload& payload) {
  State& state = *state_;
  if (!state.context) state.context.reset(ZSTD_createDCtx());
  if (!state.context) throw std::bad_alloc();
  ZSTD_DCtx_reset(state.context.get(), ZSTD_reset_session_only);
  if (state.buffer.size() > 8 * kChunkSize) std::string().swap(state.buffer);
  state.payload = payload;
  state.input = {payload.bytes.data(), payload.bytes.size(), 0};
  state.frame_open = false;
  state.expanded = 0;
  state.pending = payload.compressed ? std::string_view() : payload.bytes;
}

std::optional<std::string_view> PayloadReader::next() {
  State& state = *state_;
  if (!state.fill(kHeaderSize)) {
    const bool whole = !state.payload.compressed || state.expanded == state.payload.expanded_size;
    if (!state.pending.empty() || !whole) State::fail("it ends too soon");
    return std::nullopt;
  }
  const Header header = parse_header(state.pending);
  if (header.size < kHeaderSize) State::fail("an event in it is shorter than its header");
  if (header.type == EventType::kTransactionPayload) State::fail("it holds another one");
  check_size(header.size, "compressed transaction");
  if (!state.fill(header.size)) State::fail("it ends too soon");
  const std::string_view event = state.pending.substr(0, header.size);
  state.pending.remove_prefix(header.size);
  return event;
}

std::string expand_event(std::string_view bytes) {
  using enum EventType;
  const EventType type = parse_header(bytes).type;
  Cursor in(bytes, "compressed event");
  if (type < kCompressedQuery || type > kCompressedDeleteRows) in.fail("it is not compressed");
  constexpr EventType kPlainTypes[] = {kQuery,     kWriteRowsV1, kUpdateRowsV1, kDeleteRowsV1,
                                       kWriteRows, kUpdateRows,  kDeleteRows};
  const EventType plain_type = kPlainTypes[static_cast<int>(type) - static_cast<int>(kCompressedQuery)];

  // Only the statement, or the rows, are compressed.
  in.skip(kHeaderSize + 8);
  if (plain_type == kQuery) {
    const std::size_t database_size = in.u8();
    in.skip(2);
    in.skip(in.u16() + database_size + 1);
  } else {
    if (plain_type >= kWriteRows) in.skip(in.u16() - std::uint64_t{2});
    const std::uint64_t bitmap_size = (in.packed() + 7) / 8;
    in.skip(plain_type == kUpdateRowsV1 || plain_type == kUpdateRows ? 2 * bitmap_size : bitmap_size);
  }
  std::string plain(bytes.substr(0, bytes.size() - in.size()));
  plain[kTypeOffset] = static_cast<char>(plain_type);
  const std::size_t start = plain.size();
  bool headerless = false;
  plain.resize(start + inflated_size(in, headerless));
  inflate_into(in, headerless, std::span(plain).subspan(start));
  return plain;
}

std::string_view expand_column(std::string_view stored, Arena& arena) {
  if (stored.empty()) return stored;
  if (stored.front() == 0) return stored.substr(1);  // too short to be worth compressing
  Cursor in(stored, "compressed value");
  bool headerless = false;
  const std::size_t size = inflated_size(in, headerless);
  char* out = static_cast<char*>(arena.allocate(size + 1, 1));
  inflate_into(in, headerless, {out, size});
  return {out, size};
}

}  // namespace cdc::binlog
