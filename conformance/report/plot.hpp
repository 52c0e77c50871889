// Line plots of a figure against the size of a request, as inline SVG.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace objwire::report {

struct Series {
  std::string name;
  std::size_t hue = 0;
  bool dashed = false;
  std::map<std::uint64_t, double> points;  // The key is the size.
};

struct Plot {
  std::string title;
  std::string unit;
  std::vector<Series> series;
};

/// A card of the page, with a logarithmic scale; empty if there is no point to draw.
std::string to_svg(const Plot& plot);

std::string three_figures(double value);
/// Such as "1.25 GB/s" or "40 µs".
std::string with_unit(double value, std::string_view unit);

}  // namespace objwire::report
