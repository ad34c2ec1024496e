# From the repository's root: docker build -f deploy/Dockerfile -t recovery-console .
FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/recovery-console \
    && /opt/recovery-console/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[s3]"

FROM python:3.13-slim
RUN useradd --uid 10001 --no-create-home --home-dir /var/lib/recovery-console --user-group recovery \
    && install -d -o recovery -g recovery -m 700 /var/lib/recovery-console
COPY --from=build /opt/recovery-console /opt/recovery-console
ENV PATH=/opt/recovery-console/bin:$PATH \
    RECOVERY_HOME=/var/lib/recovery-console \
    RECOVERY_LOG_FORMAT=json
USER 10001
WORKDIR /var/lib/recovery-console
VOLUME /var/lib/recovery-console
EXPOSE 8000
ENTRYPOINT ["recovery-console"]
CMD ["serve", "--bind", "0.0.0.0:8000"]
