// A JSON schema as a grammar. All that the grammar allows is valid, though not all that is valid is
// allowed: properties come in the schema's order, and space and numbers are kept short.
#include <cmath>
#include <ranges>
#include <set>

#include "support/error.h"
#include "tasks/chat/grammar.h"

namespace ingot::tasks {
namespace {

using Symbol = Grammar::Symbol;
using Phrase = Grammar::Phrase;

constexpr double kLargestNumber = 1e15;

Symbol byte_in(int first, int last) {
  Symbol symbol;
  for (int byte = first; byte <= last; ++byte) symbol.bytes.set(byte);
  return symbol;
}

Symbol byte_among(std::string_view bytes) {
  Symbol symbol;
  for (const uint8_t byte : bytes) symbol.bytes.set(byte);
  return symbol;
}

Phrase spelled(std::string_view text) {
  return transformed(text, [](uint8_t byte) { return byte_in(byte, byte); });
}
Phrase operator+(Phrase first, const Phrase& second) {
  return concatenated(std::move(first), second);
}

[[noreturn]] void cannot_follow(std::string_view what) {
  fail(Fault::Unsupported,
       "the schema has {:.200}, which Ingot cannot follow: take that out, and check it after the "
       "reply",
       what);
}

/// Its keywords but those that only describe.
std::set<std::string> keywords_of(const Json& schema) {
  constexpr std::array<std::string_view, 14> kIdle{
      "$comment",    "$defs",      "$id",         "$schema",       "default",
      "definitions", "deprecated", "description", "discriminator", "examples",
      "format",      "readOnly",   "title",       "writeOnly"};
  std::set<std::string> keywords;
  for (const auto& entry : schema.items()) {
    if (!contains(kIdle, entry.key())) keywords.insert(entry.key());
  }
  return keywords;
}

bool is_of_type(const Json& value, const Json& type) {
  return type == value.type_name() || (type == "integer" && value.is_number_integer());
}

class SchemaCompiler {
 public:
  explicit SchemaCompiler(const Json& root) : root_(root) {}

  Grammar compile() && {
    const Symbol whole = grammar_.declare();
    const Symbol indent = repeated({byte_among(" \t")}, 0, 24);
    space_ = grammar_.either({{}, spelled(" "), spelled("\n") + Phrase{indent}});
    character_ = any_character();
    grammar_.define(whole, {{space_, rule_for(root_)}});
    // References may chain far, so they are not followed by recursion.
    for (size_t done = 0; done < pending_.size();) {
      const auto [rule, schema] = pending_[done++];
      grammar_.define(rule, alternatives_for(*schema));
    }
    return std::move(grammar_);
  }

 private:
  Symbol rule_for(const Json& schema) {
    const auto [entry, is_new] = rules_.try_emplace(&schema);
    if (is_new) pending_.emplace_back(entry->second = grammar_.declare(), &schema);
    return entry->second;
  }

  /// With `most` negative, any number from `least` up.
  Symbol repeated(const Phrase& phrase, int64_t least, int64_t most) {
    Symbol rest = most < 0 ? grammar_.declare() : grammar_.either({{}});
    if (most < 0) grammar_.define(rest, {{}, phrase + Phrase{rest}});
    for (int64_t i = least; i < most; ++i) rest = grammar_.either({{}, phrase + Phrase{rest}});
    for (int64_t i = 0; i < least; ++i) rest = grammar_.either({phrase + Phrase{rest}});
    return rest;
  }

  /// Valid UTF-8, or an escape that is no surrogate.
  Symbol any_character() {
    const Symbol more = byte_in(0x80, 0xBF);
    const Symbol hex = byte_among("0123456789abcdefABCDEF");
    Symbol plain = byte_in(' ', 0x7F);
    plain.bytes &= ~byte_among("\"\\").bytes;
    return grammar_.either(
        {{plain},
         spelled("\\") + Phrase{byte_among("\"\\/bfnrt")},
         spelled("\\u") + Phrase{byte_among("0123456789abcefABCEF"), hex, hex, hex},
         {byte_in(0xC2, 0xDF), more},
         {byte_in(0xE0, 0xE0), byte_in(0xA0, 0xBF), more},
         {byte_in(0xE1, 0xEC), more, more},
         {byte_in(0xED, 0xED), byte_in(0x80, 0x9F), more},
         {byte_in(0xEE, 0xEF), more, more},
         {byte_in(0xF0, 0xF0), byte_in(0x90, 0xBF), more, more},
         {byte_in(0xF1, 0xF3), more, more, more},
         {byte_in(0xF4, 0xF4), byte_in(0x80, 0x8F), more, more}});
  }

  [[nodiscard]] const Json& resolved(const Json& schema) const {
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it is a part of the root.
    if (!schema.contains("$ref")) return schema;
    const std::string target = schema["$ref"];
    if (!target.starts_with('#') || keywords_of(schema).size() > 1)
      cannot_follow("a $ref to elsewhere, or one beside other keywords");
    return root_.at(Json::json_pointer(target.substr(1)));
  }

  /// Whether no value fits both, as their types or a constant that they require show.
  [[nodiscard]] bool are_disjoint(const Json& a, const Json& b) const {
    const auto kind = [](const Json& x) {
      return x["type"] == "integer" ? Json("number") : x["type"];
    };
    if (!a.contains("type") || !b.contains("type") || !a["type"].is_string() ||
        !b["type"].is_string())
      return false;
    return kind(a) != kind(b) ||
           std::ranges::any_of(
               a.value("required", std::vector<std::string>()), [&](const std::string& name) {
                 const auto tag = Json::json_pointer("/properties") / name / "const";
                 return contains(b.value("required", Json::array()), name) && a.contains(tag) &&
                        b.contains(tag) && a[tag] != b[tag];
               });
  }

  std::vector<Phrase> choices_in(const std::string& keyword, const Json& list) {
    constexpr size_t kMostExclusive = 256;
    if (keyword == "allOf" && list.size() != 1) cannot_follow("an allOf of several schemas");
    for (size_t i = 0; keyword == "oneOf" && i < list.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        if (i > kMostExclusive || !are_disjoint(resolved(list.at(i)), resolved(list.at(j))))
          cannot_follow("a oneOf whose schemas may overlap, where anyOf would do");
      }
    }
    return transformed(list, [&](const Json& x) { return Phrase{rule_for(x)}; });
  }

  std::vector<Phrase> alternatives_for(const Json& schema) {
    if (schema.is_boolean())
      return schema == true ? alternatives_for(anything_) : std::vector<Phrase>();
    check(schema.is_object(), "a schema is a JSON object, and {:.80} is none", schema.dump());
    if (schema.contains("$ref")) return {{rule_for(resolved(schema))}};
    std::set<std::string> keywords = keywords_of(schema);
    for (const char* keyword : {"anyOf", "oneOf", "allOf"}) {
      if (keywords == std::set<std::string>{keyword}) return choices_in(keyword, schema[keyword]);
    }
    keywords.erase("type");
    const Json types = !schema.contains("type")
                           ? Json{"object", "array", "string", "number", "boolean", "null"}
                       : schema["type"].is_array() ? schema["type"]
                                                   : Json::array({schema["type"]});
    std::vector<Phrase> alternatives;
    if (keywords == std::set<std::string>{"enum"} || keywords == std::set<std::string>{"const"}) {
      for (const Json& value :
           schema.contains("enum") ? schema["enum"] : Json::array({schema["const"]})) {
        if (std::ranges::any_of(types, [&](const Json& type) { return is_of_type(value, type); }))
          alternatives.push_back(spelled(value.dump()));
      }
      return alternatives;
    }
    for (const char* known : {"additionalProperties", "exclusiveMaximum", "exclusiveMinimum",
                              "items", "maxItems", "maxLength", "maximum", "minItems", "minLength",
                              "minimum", "prefixItems", "properties", "required"}) {
      keywords.erase(known);
    }
    if (!keywords.empty()) cannot_follow(fmt::format("'{}'", *keywords.begin()));
    for (const Json& type : types)
      alternatives = concatenated(std::move(alternatives), values_of(type, schema));
    return alternatives;
  }

  std::vector<Phrase> values_of(const Json& type, const Json& schema) {
    if (type == "null") return {spelled("null")};
    if (type == "boolean") return {spelled("true"), spelled("false")};
    if (type == "integer" || type == "number") return numbers(schema, type == "number");
    if (type == "string") return {string(schema)};
    if (type == "array") return array(schema);
    check(type == "object", "the schema has the unknown type {:.80}", type.dump());
    return schema.contains("properties") || schema.contains("required") ? record(schema)
                                                                        : mapping(schema);
  }

  static std::pair<int64_t, int64_t> counts_in(const Json& schema, const char* least,
                                               const char* most) {
    const std::pair counts(schema.value(least, int64_t{0}), schema.value(most, int64_t{-1}));
    check(counts.first >= 0 && (!schema.contains(most) || counts.second >= counts.first),
          "the schema's {} and {} leave no choice", least, most);
    return counts;
  }

  Phrase string(const Json& schema) {
    const auto [least, most] = counts_in(schema, "minLength", "maxLength");
    return spelled("\"") + Phrase{repeated({character_}, least, most)} + spelled("\"");
  }

  /// The digit strings from `low` to `high`, which are as long as each other.
  Symbol digits_between(const std::string& low, const std::string& high) {
    if (low.empty()) return grammar_.either({{}});
    const std::string zeros(low.size() - 1, '0');
    const std::string nines(low.size() - 1, '9');
    if (low.ends_with(zeros) && high.ends_with(nines))
      return grammar_.either(
          {Phrase{byte_in(low[0], high[0])} + Phrase(zeros.size(), byte_in('0', '9'))});
    if (low[0] == high[0])
      return grammar_.either(
          {{byte_in(low[0], low[0]), digits_between(low.substr(1), high.substr(1))}});
    std::vector<Phrase> parts{{digits_between(low, low[0] + nines)},
                              {digits_between(high[0] + zeros, high)}};
    if (high[0] - low[0] > 1)
      parts.push_back({digits_between(static_cast<char>(low[0] + 1) + zeros,
                                      static_cast<char>(high[0] - 1) + nines)});
    return grammar_.either(parts);
  }

  /// Adds the naturals in a range, each with what stands before and after it.
  void add_naturals(std::vector<Phrase>& all, double from, double to, const Phrase& before,
                    const Phrase& after) {
    for (auto low = static_cast<int64_t>(std::max(from, 0.0)); static_cast<double>(low) <= to;) {
      const std::string first = std::to_string(low);
      const int64_t high =
          std::min<int64_t>(static_cast<int64_t>(to), std::stoll(std::string(first.size(), '9')));
      all.push_back(before + Phrase{digits_between(first, std::to_string(high))} + after);
      low = high + 1;
    }
  }

  /// A fraction may follow a whole part if every fraction stays within the bounds.
  std::vector<Phrase> numbers(const Json& schema, bool has_fractions) {
    const auto bound = [&](const char* key, double otherwise) {
      return std::clamp(schema.value(key, otherwise), -kLargestNumber, kLargestNumber);
    };
    const double above = bound("exclusiveMinimum", -kLargestNumber);
    const double below = bound("exclusiveMaximum", kLargestNumber);
    const double low = std::ceil(std::max(bound("minimum", above), above));
    const double high = std::floor(std::min(bound("maximum", below), below));
    const double least = low == above ? low + 1 : low;
    const double most = high == below ? high - 1 : high;
    std::vector<Phrase> all;
    add_naturals(all, least, most, {}, {});
    add_naturals(all, std::max(-most, 1.0), -least, spelled("-"), {});
    if (has_fractions) {
      // One that ends in 0 could be all zeros, and so lie on a bound that is excluded.
      const bool is_strict =
          schema.contains("exclusiveMinimum") || schema.contains("exclusiveMaximum");
      const Phrase fraction =
          spelled(".") + Phrase{repeated({byte_in('0', '9')}, 0, is_strict ? 5 : 14),
                                byte_in(is_strict ? '1' : '0', '9')};
      add_naturals(all, low, high - 1, {}, fraction);
      add_naturals(all, -high, -low - 1, spelled("-"), fraction);
    }
    if (all.empty()) cannot_follow("bounds with no whole number between them");
    return all;
  }

  [[nodiscard]] const Json& part_or_anything(const Json& schema, const char* key) const {
    return schema.contains(key) ? schema[key] : anything_;
  }

  std::vector<Phrase> array(const Json& schema) {
    auto [least, most] = counts_in(schema, "minItems", "maxItems");
    const Json& other = part_or_anything(schema, "items");
    const int64_t named = schema.contains("prefixItems") ? std::ssize(schema["prefixItems"]) : 0;
    if (other == false) most = most < 0 ? named : std::min(most, named);
    check(most < 0 || most >= least, "the schema's minItems and items leave no choice");
    const auto item = [&](int64_t i) {
      return rule_for(i < named ? schema["prefixItems"].at(i) : other);
    };
    const Phrase comma = spelled(",") + Phrase{space_};
    std::vector<Phrase> all;
    if (least == 0) all.push_back(spelled("[]"));
    if (most == 0) return all;
    const int64_t listed = std::max<int64_t>(most < 0 ? named : std::min(most, named), 1);
    Symbol rest = repeated(comma + Phrase{item(listed)}, std::max<int64_t>(least - listed, 0),
                           most < 0 ? most : most - listed);
    for (int64_t i = listed - 1; i > 0; --i) {
      rest = grammar_.either({comma + Phrase{item(i), rest}});
      if (i >= least) grammar_.define(rest, {{}});
    }
    all.push_back(spelled("[") + Phrase{space_, item(0), rest, space_} + spelled("]"));
    return all;
  }

  std::vector<Phrase> mapping(const Json& schema) {
    const Json& values = part_or_anything(schema, "additionalProperties");
    if (values == false) return {spelled("{}")};
    const Phrase member =
        Phrase{space_} + string(anything_) + spelled(":") + Phrase{space_, rule_for(values)};
    return {spelled("{}"), spelled("{") + member +
                               Phrase{repeated(spelled(",") + member, 0, -1), space_} +
                               spelled("}")};
  }

  std::vector<Phrase> record(const Json& schema) {
    const auto required = schema.value("required", std::set<std::string>());
    const Json& properties = part_or_anything(schema, "properties");
    std::vector<std::pair<std::string, const Json*>> members;
    for (const auto& entry : properties.items()) {
      if (entry.value() != false || required.contains(entry.key()))
        members.emplace_back(entry.key(), &entry.value());
    }
    for (const std::string& name : required) {
      if (!properties.contains(name))
        members.emplace_back(name, &part_or_anything(schema, "additionalProperties"));
    }
    // The members from some place on: if none has come before them, and if one has.
    Symbol first = grammar_.either({{}});
    Symbol later = grammar_.either({{space_}});
    for (const auto& [name, form] : std::views::reverse(members)) {
      const Phrase member = Phrase{space_} + spelled(Json(name).dump() + ":") +
                            Phrase{space_, rule_for(*form), later};
      const Symbol without_first = std::exchange(first, grammar_.either({member}));
      const Symbol without_later = std::exchange(later, grammar_.either({spelled(",") + member}));
      if (required.contains(name)) continue;
      grammar_.define(first, {{without_first}});
      grammar_.define(later, {{without_later}});
    }
    return {spelled("{") + Phrase{first} + spelled("}")};
  }

  const Json& root_;
  const Json anything_ = Json::object();
  Grammar grammar_;
  Symbol space_;
  Symbol character_;
  std::map<const Json*, Symbol> rules_;
  std::vector<std::pair<Symbol, const Json*>> pending_;
};

}  // namespace

Grammar grammar_of_schema(const Json& schema) {
  try {
    return SchemaCompiler(schema).compile();
  } catch (const Json::exception& error) {
    fail(Fault::Argument, "the schema is not valid: {:.300}", error.what());
  }
}

}  // namespace ingot::tasks
