#include "support/windows/permissions.h"

// They need windows.h first.
#include <aclapi.h>
#include <sddl.h>

#include "support/error.h"

namespace ingot::os {
namespace {

void expect_success(BOOL result) {
  if (result == 0) fail(Fault::System, "cannot make a private file: {}", last_error());
}

/// The security identifier of the user who runs this process.
std::wstring own_user() {
  HANDLE token = nullptr;
  expect_success(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token));
  const std::shared_ptr<void> closer(token, CloseHandle);
  struct {
    TOKEN_USER user;
    BYTE identifier[SECURITY_MAX_SID_SIZE];
  } facts{};
  DWORD size = 0;
  expect_success(GetTokenInformation(token, TokenUser, &facts, sizeof facts, &size));
  wchar_t* digits = nullptr;
  expect_success(ConvertSidToStringSidW(facts.user.User.Sid, &digits));
  const std::shared_ptr<void> owner(digits, LocalFree);
  return digits;
}

}  // namespace

Permissions::Permissions(Access access) {
  if (access == Access::Usual) return;
  // Nothing is inherited (P). The user has all access (FA), also to what a folder holds (OICI).
  const std::wstring rules = L"D:P(A;OICI;FA;;;" + own_user() + L")";
  PSECURITY_DESCRIPTOR made = nullptr;
  expect_success(ConvertStringSecurityDescriptorToSecurityDescriptorW(
      rules.c_str(), SDDL_REVISION_1, &made, nullptr));
  descriptor_ = {made, LocalFree};
}

Permissions Permissions::of(const std::string& path) {
  Permissions permissions;
  PSECURITY_DESCRIPTOR found = nullptr;
  if (GetNamedSecurityInfoW(wide_path(path).c_str(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION,
                            nullptr, nullptr, nullptr, nullptr, &found) == ERROR_SUCCESS)
    permissions.descriptor_ = {found, LocalFree};
  return permissions;
}

}  // namespace ingot::os
