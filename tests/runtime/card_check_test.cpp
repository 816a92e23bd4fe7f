#include "runtime/exec/card_check.h"

#include "runtime/tools/survey.h"
#include "support/log.h"
#include "tests/emulator/device.h"
#include "tests/support/cases.h"
#include "tests/support/devices.h"
#include "tests/support/files.h"

namespace ingot::tests {
namespace {

using codegen::Feature;
using emulator::Instruction;

constexpr codegen::Features kAll = ~0U;

std::shared_ptr<runtime::Runtime> card_with(Instruction broken,
                                            const std::string& cache = test_cache()) {
  return std::make_shared<runtime::Runtime>(
      emulator::open(codegen::Target::parse("rtx5060"), broken), runtime::RuntimeOptions{{cache}});
}

struct PlantedFault {
  Instruction instruction;
  std::string check;
  Feature feature;
  std::string example;  ///< A case that uses it.
};

class Planted : public testing::TestWithParam<PlantedFault> {};

TEST_P(Planted, FaultIsCaughtAndResultsAreRight) {
  const PlantedFault& fault = GetParam();
  const Cases cases = all_cases();
  Network net(DType::Float16);
  std::ranges::find(cases, fault.example, &Case::name)->build(net);

  // The case would go wrong on a card that is trusted.
  const auto trusted = card_with(fault.instruction);
  trusted->judge_once(kAll, [&](codegen::Features) {
    return fault.instruction == Instruction::Fp8 ? set_of(Feature::BlockScaledMma) : 0;
  });
  EXPECT_NE(compare_with_interpreter(net, trusted), "");

  std::string logged;
  redirect_log([&](LogLevel, const std::string& line) { logged += line; }, LogLevel::Warning);
  const auto card = card_with(fault.instruction);
  EXPECT_EQ(compare_with_interpreter(net, card), "");
  redirect_log({}, LogLevel::Warning);
  EXPECT_NE(logged.find(fault.check + " is not used on this GPU"), std::string::npos) << logged;
  EXPECT_EQ(card->device().target().features & ~card->target().features, set_of(fault.feature));
}

INSTANTIATE_TEST_SUITE_P(
    A, Planted,
    testing::Values(
        PlantedFault{Instruction::Box, "TMA", Feature::Tma, "layers_of_awkward_widths"},
        PlantedFault{Instruction::Windows, "TMA of windows", Feature::Tma,
                     "strided_convolution_of_many_channels"},
        PlantedFault{Instruction::Fp8, "FP8", Feature::Fp8Mma, "products_of_eight_bit_floats"},
        PlantedFault{Instruction::Fp8AtFullRate, "full-rate FP8", Feature::BlockScaledMma,
                     "products_of_eight_bit_floats"},
        PlantedFault{Instruction::Nvfp4, "NVFP4", Feature::BlockScaledMma, "products_in_blocks"},
        PlantedFault{Instruction::Mxfp4, "MXFP4", Feature::BlockScaledMma, "products_in_blocks"},
        PlantedFault{Instruction::Mxfp8, "MXFP8", Feature::BlockScaledMma, "products_in_blocks"}),
    [](const auto& x) { return fmt::format("{}_emulated_sm_120", x.index); });

TEST(CardCheck, PassesOnASoundCardAndIsRemembered) {
  const TemporaryFolder folder;
  const std::string cache = folder.write("cache.sqlite", "");
  for (const bool is_first : {true, false}) {
    const auto card = card_with(Instruction::None, cache);
    const std::vector<runtime::CardCheck> checks = run_checks(*card, set_of(Feature::Tma));
    ASSERT_EQ(checks.size(), 2);
    for (const runtime::CardCheck& check : checks) EXPECT_EQ(check.fault, "") << check.name;
    EXPECT_EQ(card->loader().kernels_compiled() + card->loader().kernels_cached() > 0, is_first);
  }
}

TEST(CardCheck, IsOfWhatTheEngineMayUse) {
  Network net(DType::Float16);
  net.output(linear(net, net.input({20, 64}), 32));
  const auto count = [&](const char* target) {
    return runtime::plans_of_checks(codegen::Target::parse(target),
                                    runtime::features_for(*net.engine()))
        .size();
  };
  EXPECT_EQ((std::array{count("rtx3060"), count("rtx4060"), count("h100"), count("rtx5060")}),
            (std::array<size_t, 4>{0, 0, 0, 2}));
  net.quantize(DType::Float4E2M1);
  EXPECT_EQ((std::array{count("rtx3060"), count("rtx4060"), count("h100"), count("rtx5060")}),
            (std::array<size_t, 4>{0, 1, 0, 7}));
}

class Survey : public OnDevice {};

TEST_P(Survey, FindsEveryFamilyRight) {
  const std::vector<runtime::SurveyEntry> entries =
      survey(runtime(), GetParam().starts_with("gpu"));
  EXPECT_GE(entries.size(), 16);
  for (const runtime::SurveyEntry& entry : entries)
    EXPECT_TRUE(entry.is_right) << entry.name << ": " << entry.error;
}

INGOT_ON_DEVICES(Survey, (std::vector<std::string>{"emulated_sm_120", "gpu", "gpu_sm_86"}));

}  // namespace
}  // namespace ingot::tests
