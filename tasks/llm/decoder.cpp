#include "tasks/llm/decoder.h"

namespace ingot::tasks {

Decoder::Decoder(Network& network, ingot_type type, int64_t cache_bits)
    : network_(network), type_(type), cache_bits_(cache_bits) {
  constexpr int64_t kAny = Network::kAny;
  network.name_layers("positions");
  tokens_ = network.input("tokens", INGOT_INT64, {kAny, kAny}, {"batch", "count"});
  const Term batch = tokens_.sizes(0, 1);
  starts_ = network.input("starts", INGOT_INT64, {kAny}, {"batch"}).then("Reshape", {batch});
  pages_ = network.input("pages", INGOT_INT64, {kAny, kAny}, {"batch", "pages"});
  pages_ =
      pages_.then("Reshape", {batch.then("Concat", {pages_.sizes(1, 2)}, {{"axis", int64_t{0}}})});
  last_ = network.input("last", INGOT_INT64, {kAny}, {"wanted"});
  positions_ = starts_.unsqueezed({1}) + tokens_.places(1);
  const Term page = network.integer(kPageSize);
  slots_ = pages_.then("GatherElements", {positions_ / page}, {{"axis", int64_t{1}}}) * page +
           positions_.then("Mod", {page}, {{"fmod", int64_t{1}}});
}

Term Decoder::rotate(Term heads, int64_t head_size, const Rotary& rotary) {
  const int64_t pairs = std::ssize(rotary.speeds);
  auto turn =
      std::ranges::find_if(turns_, [&](const auto& known) { return known.first == rotary; });
  if (turn == turns_.end()) {
    network_.name_layers("rotary");
    Term speeds = network_.constant("rotary.speeds", {rotary.speeds, {pairs}});
    if (rotary.short_length > 0) {
      if (!is_long_)
        is_long_ = network_.input("is_long", INGOT_BOOL, {Network::kAny}, {"batch"})
                       .then("Reshape", {tokens_.sizes(0, 1)});
      speeds =
          where(is_long_.unsqueezed({1, 2, 3}),
                network_.constant("rotary.long_speeds", {rotary.long_speeds, {pairs}}), speeds);
    }
    const Term angles = positions_.as(INGOT_FLOAT32).unsqueezed({2, 3}) * speeds;
    turn = turns_.insert(
        turn, {rotary, {angles.then("Cos") * rotary.gain, angles.then("Sin") * rotary.gain}});
  }
  const auto& [cosine, sine] = turn->second;
  const Term a = heads.sliced(3, 0, pairs);
  const Term b = heads.sliced(3, pairs, 2 * pairs);
  std::vector<Term> parts{a * cosine - b * sine, a * sine + b * cosine};
  if (2 * pairs < head_size) parts.push_back(heads.sliced(3, 2 * pairs, head_size));
  return network_.add("Concat", parts, {{"axis", int64_t{3}}});
}

Term Decoder::write(const std::string& name, ingot_type type, const Shape& each, Term rows) {
  const Term cache = network_.input(name, type, concatenated({Network::kAny}, each), {"slots"});
  const Term written = cache.then("ScatterND", {slots_.unsqueezed({2}), rows.as(type)});
  network_.output(name + ".next", written);
  return written;
}

/// In 8 bits, each head of each token has a scale of its own.
Term Decoder::cached(const std::string& name, Term rows, const AttentionSettings& settings) {
  const Shape each{settings.key_heads, settings.head_size};
  if (cache_bits_ != 8) return write(name, type_, each, rows);
  const Term scales = rows.then("Abs").reduced("ReduceMax", 3) * (1.0 / 127) + 1e-30;
  const Term codes = write(name, INGOT_INT8, each, (rows / scales).then("Round"));
  return (codes.as(INGOT_FLOAT32) *
          write(name + ".scales", INGOT_FLOAT32, {settings.key_heads, 1}, scales))
      .as(type_);
}

Term Decoder::attend(int64_t layer, Term q, Term k, Term v, const AttentionSettings& settings) {
  network_.name_layers(fmt::format("attention.{}", layer));
  const Term keys = cached(fmt::format("keys.{}", layer), k, settings);
  const Term values = cached(fmt::format("values.{}", layer), v, settings);
  return q.as(type_)
      .then("ingot.PagedAttention", {keys, values, pages_, starts_, settings.sinks},
            {{"page_size", kPageSize},
             {"scale", settings.scale},
             {"softcap", settings.cap},
             {"window_size", settings.window}})
      .then("Reshape", {q.sizes(0, 2).then("Concat", {q.sizes(2, 3) * q.sizes(3, 4)},
                                           {{"axis", int64_t{0}}})});
}

Term Decoder::wanted(Term x) const {
  network_.name_layers("last");
  return x.then("Gather", {last_}, {{"axis", int64_t{1}}});
}

}  // namespace ingot::tasks
