// A binary JSON document as text, spaced and escaped as MySQL prints it, to compare with the server's own.
#pragma once

#include <array>
#include <cstdio>

#include "worker/binlog/json.h"

namespace cdc::binlog {

class JsonPrinter final : public JsonVisitor {
 public:
  std::string take() { return std::move(text_); }

  void begin_object(std::size_t /*members*/) override { put("{", false); }
  void key(std::string_view name) override {
    string(name);
    text_ += ": ";
    after_value_ = false;
  }
  void end_object() override { close('}'); }
  void begin_array(std::size_t /*elements*/) override { put("[", false); }
  void end_array() override { close(']'); }
  void null() override { put("null", true); }
  void boolean(bool value) override { put(value ? "true" : "false", true); }
  void integer(std::int64_t value) override { put(std::to_string(value), true); }
  void number(std::string_view text) override { put(text, true); }
  void string(std::string_view text) override {
    constexpr std::string_view kSpecial = "\"\\\b\f\n\r\t";
    constexpr std::string_view kLetters = "\"\\bfnrt";
    put("\"", true);
    for (const char c : text) {
      if (const std::size_t special = kSpecial.find(c); special != std::string_view::npos) {
        text_ += {'\\', kLetters[special]};
      } else if (static_cast<unsigned char>(c) < 0x20) {
        std::array<char, 16> escape{};
        std::snprintf(escape.data(), escape.size(), "\\u%04x", c);
        text_ += escape.data();
      } else {
        text_ += c;
      }
    }
    text_ += '"';
  }

 private:
  void put(std::string_view token, bool is_value) {
    if (after_value_) text_ += ", ";
    text_ += token;
    after_value_ = is_value;
  }
  void close(char bracket) {
    text_ += bracket;
    after_value_ = true;
  }

  std::string text_;
  bool after_value_ = false;
};

inline std::string json_to_text(JsonBinary document) {
  JsonPrinter printer;
  visit_json(document, printer);
  return printer.take();
}

}  // namespace cdc::binlog
