// Files of every kind, the desktop's habits, and a window that keeps answering.
#include <QApplication>
#include <QDropEvent>
#include <QElapsedTimer>
#include <QFileInfo>
#include <QLabel>
#include <QMimeData>
#include <QTextDocument>
#include <QXmlStreamReader>
#include <ctime>

#include "gui/theme.h"
#include "gui/words.h"
#include "tests/gui/inspector.h"

namespace ingot::gui {
namespace {

TEST_F(Inspector, ADamagedFileGetsAMessageAndWhatWasOpenStays) {
  const QString engine = save(blocks(2));
  const std::string bytes = tests::read_file(engine.toStdString());
  open(engine);
  for (const auto& [name, contents] :
       std::map<std::string, std::string>{{"cut.ingot", bytes.substr(0, bytes.size() / 2)},
                                          {"empty", ""},
                                          {"junk.onnx", "\x08\xff\xff junk"},
                                          {"junk.json", "{\"steps\": ["},
                                          {"junk.sqlite", "SQLite format 3, or so it says"},
                                          {"1.jsonl", "{\n\n"}}) {
    folder.write(name, contents);
    open(path(name));
    EXPECT_TRUE(holds(window->complaint(), QString::fromStdString(name)));
    EXPECT_EQ(tests::read_file(folder.path(name)), contents);
    EXPECT_EQ(column("ports", "Name"), (QStringList{"x", "y"}));
    click("dismiss");
    EXPECT_EQ(window->complaint(), "");
  }
  EXPECT_TRUE(tests::read_file(engine.toStdString()) == bytes);
}

TEST_F(Inspector, TheOverviewFindsADamagedWeight) {
  std::string bytes = tests::read_file(save(blocks(1)).toStdString());
  bytes[bytes.size() - 9000] ^= 1;
  folder.write("flipped", bytes);
  open(path("flipped"));
  EXPECT_TRUE(holds(text_of("validity"), "the weight 'block0.weight' fails its checksum"));
}

TEST_F(Inspector, NamesStayText) {
  const QString name = R"(=1+<b>"x"&amp;)";
  Builder builder;
  const Value x = builder.input(name.toStdString(), INGOT_FLOAT32, {2});
  builder.output("y", builder.add({"Relu", {x}, {}, name.toStdString()}));
  open(save(builder));
  QTextDocument tooltip;
  tooltip.setHtml(find<Table>("ports")->model()->index(0, 1).data(Qt::ToolTipRole).toString());
  EXPECT_EQ(tooltip.toPlainText(), name);
  for (const QLabel* label : window->findChildren<QLabel*>())
    EXPECT_EQ(label->textFormat(), Qt::PlainText);
  answer_with(path("ports.csv"));
  press(Qt::Key_E, Qt::ControlModifier);
  EXPECT_TRUE(holds(read(path("ports.csv")), R"("input","'=1+<b>""x""&amp;","float32")"));

  go_to("Graph");
  click("canvas", find<Canvas>("canvas")->place_of(box_from(name)).center());
  EXPECT_TRUE(holds(text_of("details"), name));
  pick_from_menu(Qt::Key_S, path("graph.svg"));
  click("export");
  QStringList texts;
  QXmlStreamReader svg(read(path("graph.svg")));
  while (!svg.atEnd()) {
    if (svg.readNext() == QXmlStreamReader::StartElement && svg.name() == u"text")
      texts << svg.readElementText();
  }
  EXPECT_FALSE(svg.hasError());
  EXPECT_TRUE(texts.contains(name));
  pick_from_menu(Qt::Key_P, path("graph.png"));
  click("export");
  EXPECT_GT(QImage(path("graph.png")).height(), 200);
}

TEST(Words, AreShortened) {
  EXPECT_EQ(names_text({"/a/b/Mul", "/a/b/Max", "/a/bc/Add"}), "/a/{b/Mul, b/Max, bc/Add}");
  EXPECT_EQ(names_text({"/Mul", "/Max"}), "/Mul, /Max");
}

TEST_F(Inspector, OpensWhatIsDropped) {
  QMimeData data;
  data.setUrls({QUrl::fromLocalFile(save(blocks(1)))});
  QDragEnterEvent enter({50, 50}, Qt::MoveAction | Qt::CopyAction, &data, Qt::LeftButton, {});
  QApplication::sendEvent(window.get(), &enter);
  QDropEvent drop({50, 50}, Qt::MoveAction | Qt::CopyAction, &data, Qt::LeftButton, {});
  QApplication::sendEvent(window.get(), &drop);
  settle();
  EXPECT_EQ(drop.dropAction(), Qt::CopyAction);
  EXPECT_EQ(column("ports", "Name"), (QStringList{"x", "y"}));
}

TEST_F(Inspector, RemembersItsThemeLayoutAndFiles) {
  open(save(blocks(2)));
  press(Qt::Key_5, Qt::ControlModifier);
  pick_from_menu(Qt::Key_D);
  QTest::keyClick(window->windowHandle(), Qt::Key_V, Qt::AltModifier);
  settle();
  EXPECT_TRUE(is_dark(find("arena")->palette()));
  window->resize(700, 500);
  const QSize size = window->size();
  window->close();
  apply_theme("light");

  window = std::make_unique<Window>();
  window->show();
  window->activateWindow();
  settle();
  EXPECT_TRUE(is_dark(window->palette()));
  EXPECT_EQ(window->size().height(), size.height());
  QTest::keyClick(window->windowHandle(), Qt::Key_F, Qt::AltModifier);
  for (const Qt::Key key : {Qt::Key_R, Qt::Key_Return}) {
    settle();
    QTest::keyClick(QApplication::activePopupWidget(), key);
  }
  settle();
  EXPECT_TRUE(find("arena")->isVisible());
}

/// By the time that its thread works, which other programs do not lengthen.
double longest_pause_until_settled() {
  const auto now = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return 1e3 * static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_nsec);
  };
  double longest = 0;
  for (int idle = 0; idle < 3; idle = Task::is_any_running() ? 0 : idle + 1) {
    const double start = now();
    QApplication::processEvents(Task::is_any_running() ? QEventLoop::WaitForMoreEvents
                                                       : QEventLoop::AllEvents);
    longest = std::max(longest, now() - start);
  }
  return longest;
}

TEST_F(Inspector, ShowsALargeGraphSoonAndNeverBlocks) {
  constexpr int kNodes = 5000;
  Builder builder;
  std::vector<Value> values{builder.input("x", INGOT_FLOAT32, {8, kWidth})};
  const Value w = builder.constant("w", {std::vector<float>(kWidth * kWidth, 1), {kWidth, kWidth}});
  for (size_t i = 0; i < kNodes; ++i) {
    values.push_back(i % 4 == 0   ? builder.matmul(values[i], w)
                     : i % 4 == 3 ? builder.add({"Add", {values[i], values[i - 3]}})
                                  : builder.add({"Tanh", {values[i]}}));
  }
  builder.output("y", values.back());
  const QString file = save(builder);
  open(save(blocks(1), "small"));
  go_to("Graph");

  QElapsedTimer timer;
  timer.start();
  window->open(file);
  double longest = longest_pause_until_settled();
  const qint64 shown = timer.elapsed();
  EXPECT_EQ(box_titles().size(), kNodes + 2);
  QTest::mouseClick(find("fit"), Qt::LeftButton);
  for (const char* view : {"Graph", "Overview", "Kernels", "Memory"}) {
    window->show_view(view);
    longest = std::max(longest, longest_pause_until_settled());
  }
  RecordProperty("shown_ms", static_cast<int>(shown));
  RecordProperty("longest_pause_ms", static_cast<int>(longest));
  EXPECT_LT(shown, 3000);
  EXPECT_LT(longest, 100);
}

}  // namespace
}  // namespace ingot::gui
