#include <QApplication>
#include <QClipboard>
#include <QHeaderView>
#include <QLineEdit>

#include "ingot/ingot.hpp"
#include "tests/gui/inspector.h"

namespace ingot::gui {
namespace {

TEST_F(Inspector, OverviewShowsPortsProfilesAndCharts) {
  Builder builder = blocks(3);
  builder.set_metadata("author", "someone");
  builder.build({{"profile", "x=1x64:8x64:32x64"}}).save(folder.path("engine"));
  open(path("engine"));
  EXPECT_EQ(column("ports", "Shape"), (QStringList{"[rows, 64]", "[rows, 64]"}));
  EXPECT_EQ(column("properties", "Value"), (QStringList{"someone", "1x64 to 32x64, usually 8x64"}));
  EXPECT_TRUE(holds(text_of("summary"), "3 weights, 49.2 kB"));
  using Bars = QList<std::pair<QString, double>>;
  EXPECT_EQ(find<BarChart>("weights_by_type")->bars(), (Bars{{"float32", 3 * 4 * 64 * 64}}));
  EXPECT_EQ(find<BarChart>("weights_by_kind")->bars().at(0).first, "matmul");
  EXPECT_EQ(find<BarChart>("flops_by_kind")->bars().at(0).second, 3 * 2 * 8 * 64 * 64);
}

TEST_F(Inspector, GraphShowsANodeAndItsWeight) {
  open(save(blocks(2)));
  go_to("Graph");
  EXPECT_EQ(box_titles().size(), 6);
  click("canvas", find<Canvas>("canvas")->place_of(box_from("/block1/product")).center());
  EXPECT_TRUE(holds(text_of("details"), "/block1/product"));
  EXPECT_TRUE(holds(text_of("details"), "float32 [rows, 64]"));
  EXPECT_TRUE(holds(text_of("statistics"), "Mean 1, deviation 1, 50% zeros"));
  EXPECT_TRUE(find("histogram")->isVisible());
}

TEST_F(Inspector, ASelectionFollowsToTheKernels) {
  open(save(blocks(3)));
  go_to("Graph");
  const auto* canvas = find<Canvas>("canvas");
  click("canvas", canvas->place_of(box_from("/block1/relu")).center());
  choose("level", "Fused kernels");
  EXPECT_EQ(box_titles().size(), 5);
  EXPECT_EQ(canvas->diagram().arrows.size(), 4);
  EXPECT_EQ(canvas->styling().selected, QSet<int>{box_from("/block1/product")});
  go_to("Kernels");
  EXPECT_EQ(find<Table>("kernels")->current_row(), 1);
  click_row("kernels", 2);
  go_to("Graph");
  EXPECT_EQ(canvas->styling().selected, QSet<int>{box_from("/block2/relu")});
}

TEST_F(Inspector, ScopesFoldAndASearchUnfoldsThem) {
  open(save(blocks(3)));
  go_to("Graph");
  click("fold_all");
  EXPECT_EQ(box_titles(), (QStringList{"x", "block0", "block1", "block2", "y"}));
  auto* canvas = find<Canvas>("canvas");
  QTest::mouseDClick(canvas, Qt::LeftButton, {}, canvas->place_of(1).center().toPoint());
  settle();
  EXPECT_EQ(box_titles().size(), 6);
  press(Qt::Key_F, Qt::ControlModifier);
  QTest::keyClicks(window->focusWidget(), "block2/rel");
  EXPECT_EQ(text_of("graph_status"), "1 found");
  press(Qt::Key_Return);
  EXPECT_EQ(box_titles().size(), 7);
  EXPECT_EQ(canvas->styling().selected, QSet<int>{box_from("/block2/relu")});
}

TEST_F(Inspector, TheGraphPansAndZooms) {
  open(save(blocks(30)));
  go_to("Graph");
  auto* canvas = find<Canvas>("canvas");
  const QRectF before = canvas->place_of(0);
  QTest::mousePress(canvas, Qt::LeftButton, {}, {20, 300});
  QTest::mouseMove(canvas, {20, 200});
  QTest::mouseRelease(canvas, Qt::LeftButton, {}, {20, 200});
  EXPECT_NEAR(canvas->place_of(0).top(), before.top() - 100, 0.5);
  QTest::keyClick(canvas, Qt::Key_Plus);
  EXPECT_NEAR(canvas->place_of(0).width(), 1.25 * before.width(), 0.01);
  const auto is_in_sight = [&](int box) {
    return canvas->place_of(box).intersects(canvas->rect());
  };
  EXPECT_FALSE(is_in_sight(61));
  click("canvas", canvas->map_area().bottomRight() - QPointF(20, 5));
  EXPECT_TRUE(is_in_sight(61) && !is_in_sight(0));
  click("fit");
  EXPECT_TRUE(is_in_sight(61) && is_in_sight(0));
}

TEST_F(Inspector, TheGraphShowsCollectives) {
  Builder builder;
  const Value x = builder.add({"Relu", {builder.input("x", INGOT_FLOAT32, {2})}});
  const Value sum = builder.add({"AllReduce", {x}, {{"ranks", int64_t{2}}}, "sum", "ingot", 1});
  builder.output("y", builder.add({"Neg", {sum}}));
  open(save(builder));
  go_to("Graph");
  EXPECT_EQ(box_titles().filter("all_reduce").size(), 1);
  choose("level", "Fused kernels");
  EXPECT_EQ(box_titles().filter("all_reduce").size(), 1);
  EXPECT_EQ(find<Canvas>("canvas")->diagram().arrows.size(), 4);
}

TEST_F(Inspector, TheGraphFramesALoop) {
  Builder builder;
  const Value trips = builder.input("trips", INGOT_INT64, {});
  const Value x = builder.input("x", INGOT_FLOAT32, {2});
  const std::vector<Value> within = builder.begin_graph(3);
  const Subgraph body =
      builder.end_graph({within[1], builder.add({"Mul", {within[2], x}, {}, "step"})});
  builder.output("y", builder.add({"Loop", {trips, {}, x}, {{"body", body}}, "power"}));
  open(save(builder));
  go_to("Graph");
  const Diagram& diagram = find<Canvas>("canvas")->diagram();
  ASSERT_EQ(diagram.subgraphs.size(), 1);
  EXPECT_TRUE(diagram.subgraphs.first().contains(diagram.boxes[box_titles().indexOf("mul")].area));
  EXPECT_FALSE(diagram.subgraphs.first().intersects(diagram.boxes[0].area));
  choose("level", "Fused kernels");
  EXPECT_EQ(window->complaint(), "");
  EXPECT_GT(diagram.arrows.size(), 0);
}

TEST_F(Inspector, KernelsFollowTheTargetAndTheShape) {
  open(save(blocks(2)));
  go_to("Kernels");
  choose("target", "RTX 30");
  click("shapes");
  QWidget* dialog = QApplication::activeModalWidget();
  auto* field = dialog->findChild<QLineEdit*>();
  QTest::keyClick(field, Qt::Key_A, Qt::ControlModifier);
  QTest::keyClicks(field, "1000x64");
  QTest::keyClick(field, Qt::Key_Return);
  settle();
  EXPECT_EQ(column("kernels", "Ops"), QStringList(2, "8.19 M"));
  EXPECT_TRUE(holds(text_of("source"), "INGOT_KERNEL"));
  click("compile_all");
  EXPECT_TRUE(holds(text_of("ptx"), ".target sm_86"));
  EXPECT_GT(column("kernels", "Registers").at(1).toInt(), 16);
  EXPECT_EQ(column("kernels", "Spills").at(1), "0 B");
}

TEST_F(Inspector, TablesSortFilterAndCopy) {
  open(save(blocks(12)));
  go_to("Kernels");
  const QHeaderView* header = find<Table>("kernels")->horizontalHeader();
  for (int i = 0; i < 2; ++i) QTest::mouseClick(header->viewport(), Qt::LeftButton, {}, {12, 8});
  EXPECT_EQ(column("kernels", "#").mid(0, 3).join(' '), "11 10 9");
  QTest::keyClicks(find("search"), "block7/");
  EXPECT_EQ(column("kernels", "#"), QStringList{"7"});
  click_row("kernels", 0);
  QTest::keyClick(find("kernels"), Qt::Key_C, Qt::ControlModifier);
  EXPECT_TRUE(QApplication::clipboard()->text().startsWith("7\t"));
}

TEST_F(Inspector, AProfileIsLinkedToTheGraph) {
  open(save(blocks(3)));
  go_to("Profile");
  QTest::mouseClick(find("run"), Qt::LeftButton);
  click("cancel");
  EXPECT_EQ(column("times", "Time").size(), 0);
  click("run");
  ASSERT_EQ(column("times", "Time").size(), 3) << window->complaint().toStdString();
  click("roofline", find<Chart>("roofline")->place_of(2).center());
  EXPECT_EQ(find<Table>("times")->current_row(), 2);
  go_to("Graph");
  const Styling& styling = find<Canvas>("canvas")->styling();
  const int box = box_from("/block2/product");
  EXPECT_TRUE(styling.selected.contains(box));
  QList<QColor> colours{styling.colours[box]};
  for (const char* name : {"Colour by precision", "Colour by time"}) {
    choose("colouring", name);
    EXPECT_FALSE(colours.contains(styling.colours[box])) << name;
    colours << styling.colours[box];
  }
}

TEST_F(Inspector, MemoryShowsLivesAndThePeak) {
  blocks(4).build({{"profile", "x=500x64"}}).save(folder.path("engine"));
  open(path("engine"));
  go_to("Memory");
  EXPECT_EQ(text_of("memory_status"),
            "3 buffers share 256 kB. The peak is 256 kB, during kernel 1.");
  EXPECT_EQ(column("buffers", "From").join(' '), "0 1 2");
  EXPECT_EQ(column("buffers", "To").join(' '), "1 2 3");
  click("arena", find<Chart>("arena")->place_of(1).center());
  EXPECT_EQ(find<Table>("buffers")->current_row(), 1);
}

TEST_F(Inspector, ComparesEnginesBySourceNode) {
  blocks(3).build({{"precision", "fp16"}}).save(folder.path("other"));
  open(save(blocks(2)));
  go_to("Compare");
  answer_with(path("other"));
  click("compare_with");
  const QStringList nodes = column("pairings", "Source nodes");
  ASSERT_EQ(nodes.size(), 4);  // One kernel only converts the input.
  EXPECT_EQ(nodes[1], "/block1/{product, relu}");
  EXPECT_TRUE(column("pairings", "Change")[1].startsWith('-'));
  EXPECT_EQ(column("pairings", "Kernels here")[3], "");
}

TEST_F(Inspector, ASecondEngineIsComparedWithTheFirst) {
  for (const QString& file : {save(blocks(2)), save(blocks(3), "other")}) {
    window->add(file);
    settle();
  }
  EXPECT_TRUE(find("pairings")->isVisible());
  EXPECT_TRUE(holds(text_of("compare_status"), "in 3 kernels in other"));
}

TEST_F(Inspector, LoadsAndComparesProfilesFromElsewhere) {
  const auto profile = [&](const std::string& name, const std::string& steps) {
    folder.write(name, R"({"median_ms": 1, "hardware": "RTX 4060", "steps": [)" + steps + "]}");
    return path(name);
  };
  open(profile("a.json", R"({"origins": ["p"], "us": 10}, {"origins": ["q"], "us": 30})"));
  EXPECT_TRUE(holds(text_of("profile_status"), "RTX 4060"));
  EXPECT_EQ(column("times", "Share"), (QStringList{"25.0%", "75.0%"}));
  go_to("Compare");
  answer_with(profile("b.json", R"({"origins": ["q"], "us": 20}, {"origins": ["p"], "us": 15})"));
  click("compare_with");
  EXPECT_EQ(column("pairings", "Change"), (QStringList{"+5 µs", "-10 µs"}));
}

TEST_F(Inspector, ListsAndPrunesACache) {
  std::ignore =
      Runtime({{"cache", folder.path("cache")}, {"device", "cpu"}}).load(blocks(1).build());
  const QString before = read(path("cache"));
  open(path("cache"));
  EXPECT_TRUE(column("entries", "Target").contains("cpu"));
  EXPECT_TRUE(read(path("cache")) == before);
  QTest::keyClick(find("limit"), Qt::Key_Up);
  click("prune");
  EXPECT_EQ(column("entries", "Target").size(), 0);
}

TEST_F(Inspector, ShowsATracesFailureAndReplaysUpToIt) {
  start_capture(folder.path("trace"));
  {
    Builder builder;
    const Value x = builder.input("x", INGOT_FLOAT32, {2, 3});
    EXPECT_THROW(builder.add({"MatMul", {x, x}, {}, "unfit"}), Exception);
  }
  stop_capture();
  window->open(path("trace"));
  settle();
  EXPECT_EQ(text_of("trace_status"), "4 calls, 1 failure");
  EXPECT_EQ(find<Table>("calls")->current_row(), 2);
  EXPECT_TRUE(holds(text_of("arguments"), "\"unfit\""));
  click("replay");
  EXPECT_TRUE(holds(text_of("outcome"), "fails as recorded"));
  click_row("calls", 1);
  click("replay");
  EXPECT_TRUE(holds(text_of("outcome"), "repeated 2 calls"));
}

}  // namespace
}  // namespace ingot::gui
