#include "protocol/xml.hpp"

#include <pugixml.hpp>
#include <sstream>

#include "base/text.hpp"

namespace objwire::protocol {
namespace {

constexpr int kMaxDepth = 8;
constexpr std::size_t kMaxElements = 100000;

bool read(const pugi::xml_node& node, Xml& into, int depth, std::size_t& count) {
  into.name = node.name();
  for (const pugi::xml_node& child : node.children()) {
    if (child.type() == pugi::node_pcdata || child.type() == pugi::node_cdata) into.text += child.value();
    if (child.type() != pugi::node_element) continue;
    if (depth == kMaxDepth || ++count > kMaxElements) return false;
    if (!read(child, into.children.emplace_back(), depth + 1, count)) return false;
  }
  return true;
}

// pugixml would end a text at a reference to NUL, and one key would be taken for another.
bool refers_to_nul(std::string_view document) {
  for (auto at = document.find("&#"); at != document.npos; at = document.find("&#", at + 2)) {
    const auto end = document.find_first_not_of("x0", at + 2);
    if (end != document.npos && document[end] == ';') return true;
  }
  return false;
}

// pugixml's own escaping stops at a NUL, and keeps a carriage return, which a reader takes for a line feed.
std::string escaped(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (c == '&' || c == '<' || c == '>') {
      out += c == '&' ? "&amp;" : c == '<' ? "&lt;" : "&gt;";
    } else if (static_cast<unsigned char>(c) < ' ' && c != '\t' && c != '\n') {
      out += fmt::format("&#{};", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  return out;
}

pugi::xml_node write(const Xml& element, pugi::xml_node& parent) {
  pugi::xml_node node = parent.append_child(element.name.c_str());
  if (!element.text.empty()) node.text().set(escaped(element.text).c_str());
  for (const Xml& child : element.children) write(child, node);
  return node;
}

}  // namespace

Result<Xml> Xml::parse(std::string_view document) {
  pugi::xml_document tree;
  Xml root;
  std::size_t count = 0;
  if (refers_to_nul(document) ||
      !tree.load_buffer(document.data(), document.size(), pugi::parse_default | pugi::parse_ws_pcdata_single,
                        pugi::encoding_utf8) ||
      !read(tree.document_element(), root, 1, count)) {
    return s3_error(400, "MalformedXML", "The body is not well-formed XML, or is too complex.");
  }
  return root;
}

std::string Xml::to_string() const {
  pugi::xml_document tree;
  pugi::xml_node root = write(*this, tree);
  if (name != "Error") root.append_attribute("xmlns") = "http://s3.amazonaws.com/doc/2006-03-01/";
  std::ostringstream out;
  out << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  tree.save(
      out, "",
      pugi::format_raw | pugi::format_no_declaration | pugi::format_no_empty_element_tags | pugi::format_no_escapes);
  return out.str();
}

Xml& Xml::add(std::string child_name, std::string child_text) {
  return children.emplace_back(Xml{std::move(child_name), std::move(child_text)});
}

std::string Xml::field(std::string_view child_name) const {
  for (const Xml& child : children) {
    if (child.name == child_name) return child.text;
  }
  return "";
}

std::string error_document(const Error& error, const std::string& request_id) {
  return Xml{"Error", "", {{"Code", error.code}, {"Message", error.message}, {"RequestId", request_id}}}.to_string();
}

Error error_in(int status, std::string_view body) {
  Error error{ErrorKind::s3, "the server gave no reason", status};
  if (const auto document = Xml::parse(body); document && document->name == "Error") {
    error.code = printable(document->field("Code"));
    if (const std::string message = document->field("Message"); !message.empty()) error.message = printable(message);
  }
  return error;
}

}  // namespace objwire::protocol
