#include "capture_replay/replay/trace.h"

#include <charconv>
#include <cstring>
#include <random>

#include "capture_replay/format.h"
#include "ir/engine/weights.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/os.h"

namespace ingot::replay {
namespace {

/// Zero unless it is the name of a log.
int64_t process_of(std::string_view name) {
  int64_t number = 0;
  const char* end = std::from_chars(name.begin(), name.end(), number).ptr;
  return std::string_view(end, name.end()) == capture::kLogSuffix ? std::max<int64_t>(number, 0)
                                                                  : 0;
}

ir::Tensor invent(ir::Tensor tensor, Role role, uint64_t seed) {
  std::vector<std::byte> data;
  data.reserve(tensor.byte_size());
  if (is_float(tensor.type)) {
    invent_weight(tensor, seed,
                  [&](Bytes piece) { data.insert(data.end(), piece.begin(), piece.end()); });
  } else if (role == Role::Weight && is_code(tensor.type)) {
    constexpr uint64_t kSmallAndFinite = 0x37;
    std::mt19937_64 generator(seed);
    const uint64_t mask = kSmallAndFinite & ((1U << code_bits(tensor.type)) - 1);
    std::generate_n(std::back_inserter(data), tensor.byte_size(),
                    [&] { return std::byte(generator() & mask); });
  } else {
    // One is a valid index, length, mask and divisor.
    data.resize(tensor.byte_size());
    for (size_t i = 0; i < data.size(); i += size_of(tensor.type)) data[i] = std::byte{1};
  }
  tensor.data = SharedBytes::holding(std::move(data));
  return tensor;
}

}  // namespace

std::string to_string(const Place& place) {
  return fmt::format("{}:{}", place.process, place.call);
}

std::optional<ingot_status> Call::status() const {
  if (!result) return std::nullopt;
  const std::string name = (*result)["status"].string();
  const auto* found = std::ranges::find(capture::kStatusNames, name);
  if (found == capture::kStatusNames.end())
    result->refuse(fmt::format("'{}' is not a status", name));
  return static_cast<ingot_status>(found - capture::kStatusNames.begin());
}

bool Call::is_repeatable() const {
  return !arguments.flag("malformed") && status() != INGOT_ERROR_CANCELLED;
}

Options Call::options(const std::vector<std::string_view>& but) const {
  Options list;
  for (const Field& option : arguments.items("options")) {
    const std::vector<Field> pair = option.items();
    if (pair.size() != 2) option.refuse("an option is a key and a value");
    // As the library will see it.
    const std::string key = pair[0].string().c_str();  // NOLINT(readability-redundant-string-cstr)
    if (!contains(but, key)) list.emplace_back(key, pair[1].string());
  }
  return list;
}

Log::Log(std::string path, int64_t process)
    : path_(std::move(path)),
      process_(process),
      file_(os::InputFile(path_, os::InputFile::Kind::Growing).read_all()) {
  if (file_.bytes.empty())
    fail(Fault::File, "the log '{}' is empty: copy or capture it again, or remove it", path_);
  std::map<int64_t, size_t> running;
  int64_t last_call = 0;
  std::string_view rest = text_of(file_.bytes);
  for (int64_t number = 1; !rest.empty(); ++number) {
    const size_t end = rest.find('\n');
    const Line line{rest.substr(0, end), number};
    rest.remove_prefix(std::min(line.text.size() + 1, rest.size()));
    if (number > 1 && line.text.find_first_not_of(" \t\r") == std::string_view::npos) continue;
    std::optional<Field> field;
    try {
      field = parse(line);
    } catch (const Error&) {
      if (end == std::string_view::npos && number > 1) break;  // Its writer died here.
      throw;
    }
    if (number == 1) {
      take_header(*field);
    } else if (field->has("call")) {
      const int64_t call = (*field)["call"].integer();
      if (call <= last_call)
        field->refuse(fmt::format("call {} cannot follow call {}", call, last_call));
      running[last_call = call] = records_.size();
      records_.push_back({call, line});
    } else if (field->has("weight_of")) {
      take_weight(*field, line);
    } else if (field->has("dropped")) {
      dropped_ = (*field)["dropped"].integer();
    } else {
      const int64_t call = (*field)["result"].integer();
      const auto begun = running.extract(call);
      if (!begun)
        field->refuse(fmt::format("no call {} waits for a result: remove this line too", call));
      records_[begun.mapped()].result = line;
    }
  }
}

void Log::take_header(const Field& header) {
  if (!header.has("ingot_trace")) header.refuse("it is not the header of a trace");
  const int64_t version = header["ingot_trace"].integer();
  library_ = header.string("library");
  if (version > capture::kTraceFormatVersion) {
    header.refuse(fmt::format(
        "its format is version {}, from Ingot {}, and this one reads up to {}: use a newer Ingot",
        version, library_, capture::kTraceFormatVersion));
  }
  if (version < 1) header.refuse(fmt::format("there is no format version {}", version));
}

void Log::take_weight(const Field& field, const Line& line) {
  const int64_t call = field["weight_of"].integer();
  const auto record = std::ranges::lower_bound(records_, call, {}, &Record::number);
  if (record == records_.end() || record->number != call || record->weight)
    field.refuse(fmt::format("no call {} waits for a weight: remove this line too", call));
  record->weight = line;
}

Field Log::parse(const Line& line) const { return Field::parse(line.text, path_, line.number); }

Call Log::operator[](size_t index) const {
  const auto& [number, call, result, weight] = records_[index];
  const auto parse_any = [&](const std::optional<Line>& line) {
    return line ? std::optional(parse(*line)) : std::nullopt;
  };
  const Field arguments = parse(call);
  return {{process_, number},
          arguments["function"].string(),
          arguments,
          parse_any(result),
          parse_any(weight)};
}

Trace::Trace(std::string folder, std::optional<Place> stop, std::optional<int64_t> most_bytes)
    : folder_(std::move(folder)), stop_(stop), most_bytes_(most_bytes.value_or(os::free_memory())) {
  for (const std::string& name : os::names_in(folder_)) {
    if (process_of(name) != 0) logs_.emplace_back(path_of(name), process_of(name));
  }
  if (logs_.empty())
    fail(Fault::File, "'{}' is not a trace: name the folder that holds 1.jsonl", folder_);
  std::ranges::sort(logs_, {}, &Log::process);
  if (stop) std::ignore = log(stop->process);
}

const Log& Trace::log(int64_t process) const {
  const auto found = std::ranges::find(logs_, process, &Log::process);
  check(found != logs_.end(), "the trace has no process {}", process);
  return *found;
}

std::optional<Call> Trace::last_call(const std::function<bool(const Call&)>& matches) const {
  for (size_t process = logs_.size(); process-- > 0;) {
    for (size_t i = logs_[process].size(); i-- > 0;) {
      Call call = logs_[process][i];
      if ((!stop_ || call.place <= *stop_) && matches(call)) return call;
    }
  }
  return std::nullopt;
}

void Trace::for_each_call(const Log& log, const std::function<void(const Call&)>& visit) const {
  for (size_t i = 0; i < log.size(); ++i) {
    const Call call = log[i];
    if (stop_ && call.place > *stop_) return;
    visit(call);
  }
}

std::string Trace::path_of(const std::string& name) const {
  std::string path = folder_;
  for (const std::string& step : split(name, '/')) {
    path += "/" + step;
    if (os::is_link(path))
      fail(Fault::File, "'{}' is a link, which may lead out of the trace: put a copy there", path);
  }
  return path;
}

SharedBytes Trace::blob(const Field& field) const {
  const std::optional<Digest> digest = parse_digest(field["blob"].string());
  if (!digest) field.refuse("a blob is named by 32 hexadecimal digits");
  try {
    SharedBytes file = os::read_file(path_of(fmt::format("{}/{}", capture::kBlobFolder, *digest)));
    check(digest_of(file.bytes) == *digest,
          "the blob {} is damaged: if you changed it, name it by its xxh128sum", *digest);
    return file;
  } catch (const Error& error) {
    field.refuse(error.what());
  }
}

ir::Tensor Trace::filled(ir::Tensor outline, const Field& field) const {
  outline.data = blob(field);
  if (!outline.has_data()) field.refuse("the blob's size does not fit the tensor's type and shape");
  return outline;
}

ir::Tensor Trace::tensor(const Field& field, Role role, std::string_view name) const {
  ir::Tensor tensor = outline_of(field);
  if (field.has("blob")) return filled(std::move(tensor), field);
  if (field.has("values")) {
    const auto values = transformed(field["values"].items(), [&](const Field& value) {
      return is_float(tensor.type) ? ir::Scalar(value.real()) : ir::Scalar(value.integer());
    });
    if (std::ssize(values) != ir::element_count(tensor.shape))
      field.refuse("the number of values does not fit the tensor's shape");
    return ir::Tensor::of(tensor.type, tensor.shape, values);
  }
  if (tensor.byte_size() > most_bytes_)
    field.refuse(
        fmt::format("there is no memory to make up a tensor of {} bytes", tensor.byte_size()));
  return invent(std::move(tensor), role, Hasher().add(name).add(field.line_number()).digest().low);
}

int64_t type_code(const Field& field) {
  if (field.is_number()) return field.integer();
  constexpr ingot_type kBeyondAll = 64;
  const std::string name = field.string();
  for (ingot_type type = 1; type < kBeyondAll; ++type) {
    if (const char* known = ingot_type_name(type); known != nullptr && known == name) return type;
  }
  field.refuse(fmt::format("'{}' is not a type", name));
}

ir::Tensor outline_of(const Field& tensor) {
  const int64_t code = type_code(tensor["type"]);
  const Ints shape = tensor["shape"].integers();
  try {
    ir::element_count(shape);
    return {ir::dtype_from_code(code), shape, {}};
  } catch (const Error& error) {
    tensor.refuse(error.what());
  }
}

}  // namespace ingot::replay
