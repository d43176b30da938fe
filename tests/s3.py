import subprocess
import sys

import pytest

# In a process of its own, because GDAL may hold the GIL while it waits for an answer.
SERVER = """
import sys
from moto.server import ThreadedMotoServer
server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="session")
def s3():
    """An empty bucket on a local mock of S3: its URL and its storage options."""
    import s3fs

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with subprocess.Popen([sys.executable, "-c", SERVER], text=True, **pipes) as server:
            try:
                endpoint = f"http://127.0.0.1:{int(server.stdout.readline())}"
                options = {"key": "dummy-key", "secret": "dummy-secret", "endpoint_url": endpoint}
                s3fs.S3FileSystem(**options).mkdir("bucket")
                yield "s3://bucket", options
            finally:
                server.terminate()
