"""Maven and Gradle projects."""

from phasegate.projects.project import REPORT, Folder, Project


def find(folder: Folder) -> Project | None:
    if folder.files("pom.xml"):
        maven = "./mvnw" if folder.files("mvnw") else "mvn"
        reporting = _gathering(f"{maven} -B --fail-at-end clean test", "surefire-reports")
        return Project(f"{maven} -B test", reporting=reporting, writes=('"$HOME/.m2"',))
    if folder.files("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"):
        gradle = "./gradlew" if folder.files("gradlew") else "gradle"
        reporting = _gathering(f"{gradle} --continue cleanTest test", "test-results/test")
        return Project(f"{gradle} test", reporting=reporting, writes=('"${GRADLE_USER_HOME:-$HOME/.gradle}"',))
    return None


def _gathering(tests: str, folder: str) -> str:
    """Neither tool has an option for where its reports go, so they are copied from each module, red or green."""
    copy = f"find . -path '*/{folder}/TEST-*.xml' -exec cp {{}} {REPORT} ';'"
    return f"status=0; {tests} || status=$?; mkdir -p {REPORT}; {copy}; exit $status"
