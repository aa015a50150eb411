#!/usr/bin/env bash
# Installs Spark, the Hudi bundles, Kafka, MinIO, the Python linters and dredge's
# own jar for the tests behind the hudi build tag, and prints the folder that holds them.
# It needs Python 3.9 or later, Java 17, Maven and micromamba. A second run does nothing.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

# The same folder as spark.ToolsDir, which follows Go's os.UserCacheDir.
cache=${XDG_CACHE_HOME:-$HOME/.cache}
if [[ $(uname) == Darwin ]]; then
	cache=$HOME/Library/Caches
fi
tools=${DREDGE_TEST_TOOLS:-$cache/dredge-test}
mkdir -p "$tools"

install_python() {
	local installed=$tools/venv/requirements.txt
	cmp -s "$here/spark/requirements.txt" "$installed" && return
	echo "installing the Python packages"
	python3 -m venv "$tools/venv"
	"$tools/venv/bin/pip" install --quiet --disable-pip-version-check -r "$here/spark/requirements.txt"
	cp "$here/spark/requirements.txt" "$installed"
}

# install_jars FOLDER TRANSITIVE GROUP:ARTIFACT:VERSION...
# TRANSITIVE is "with-deps" or "alone".
install_jars() {
	local dir=$tools/$1 transitive=$2 exclusions="" group artifact version
	shift 2
	[[ -f $dir/installed && $(<"$dir/installed") == "$*" ]] && return
	echo "installing $*"
	if [[ $transitive == alone ]]; then
		exclusions="<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"
	fi
	rm -rf "$dir"
	mkdir -p "$dir"
	{
		echo "<project><modelVersion>4.0.0</modelVersion>"
		echo "<groupId>dredge</groupId><artifactId>tools</artifactId><version>0</version><dependencies>"
		for coordinate in "$@"; do
			IFS=: read -r group artifact version <<<"$coordinate"
			echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId>"
			echo "<version>$version</version>$exclusions</dependency>"
		done
		echo "</dependencies></project>"
	} >"$dir/pom.xml"
	mvn --batch-mode --quiet --file "$dir/pom.xml" dependency:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory="$dir"
	echo "$*" >"$dir/installed"
}

# install_program FOLDER PROGRAM PACKAGE takes a program from conda-forge.
install_program() {
	[[ -x $tools/$1/bin/$2 ]] && return
	echo "installing $3"
	micromamba create --yes --quiet --prefix "$tools/$1" --channel conda-forge "$3"
}

# Builds the jar for writers, unless its sources are those of the installed one.
install_lock_jar() {
	local project=$here/../lockmgr/java sum
	sum=$(cat "$project"/pom.xml "$project"/src/*/java/dredge/hudi/*.java "$project"/../natskv/testdata/keys.tsv | cksum)
	[[ -f $tools/dredge-hudi-lock.sum && $(<"$tools/dredge-hudi-lock.sum") == "$sum" ]] && return
	echo "building dredge-hudi-lock.jar"
	mvn --batch-mode --quiet --file "$project/pom.xml" clean package
	cp "$project/target/dredge-hudi-lock.jar" "$tools/"
	echo "$sum" >"$tools/dredge-hudi-lock.sum"
}

{
	install_python
	install_lock_jar
	for release in 0.15.0 1.0.2 1.1.1 1.2.0; do
		install_jars "hudi-$release" alone "org.apache.hudi:hudi-spark3.5-bundle_2.12:$release"
	done
	# The client that Hudi's own Kafka callback is built with for Spark 3.5.
	install_jars kafka-clients alone org.apache.kafka:kafka-clients:3.4.1
	install_jars kafka with-deps org.apache.kafka:kafka_2.13:4.4.0 org.slf4j:slf4j-simple:1.7.36
	install_jars s3a alone org.apache.hadoop:hadoop-aws:3.3.4 com.amazonaws:aws-java-sdk-bundle:1.12.262
	install_program minio minio minio-server
} >&2
echo "$tools"
