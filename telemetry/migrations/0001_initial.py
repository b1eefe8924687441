import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('accounts', '0001_initial'),
        ('routing', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='RequestRecord',
            fields=[
                ('id', models.CharField(max_length=32, primary_key=True, serialize=False, verbose_name='ID')),
                ('started_at', models.DateTimeField()),
                ('key_prefix', models.CharField(max_length=20)),
                ('client_format', models.CharField(max_length=30)),
                ('operation', models.CharField(max_length=20)),
                ('stream', models.BooleanField()),
                ('state', models.CharField(max_length=12)),
                ('status', models.PositiveSmallIntegerField()),
                ('error_code', models.CharField(blank=True, max_length=60)),
                ('requested_model', models.CharField(blank=True, max_length=200)),
                ('model', models.CharField(blank=True, max_length=200)),
                ('provider_format', models.CharField(blank=True, max_length=30)),
                ('upstream_request_id', models.CharField(blank=True, max_length=200, verbose_name="provider's request ID")),
                ('conversation', models.CharField(blank=True, max_length=32)),
                ('duration_ms', models.FloatField()),
                ('first_token_ms', models.FloatField(null=True)),
                ('input_tokens', models.BigIntegerField()),
                ('cache_read_tokens', models.BigIntegerField()),
                ('cache_write_tokens', models.BigIntegerField()),
                ('output_tokens', models.BigIntegerField()),
                ('reasoning_tokens', models.BigIntegerField()),
                ('usage_estimated', models.BooleanField()),
                ('details', models.JSONField()),
                ('deployment', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='routing.deployment')),
                ('key', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='accounts.apikey')),
                ('tenant', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='accounts.tenant')),
            ],
            options={
                'verbose_name': 'request',
                'ordering': ['-id'],
                'indexes': [models.Index(fields=['tenant', '-id'], name='telemetry_r_tenant__cd867b_idx'), models.Index(fields=['upstream_request_id'], name='telemetry_r_upstrea_3e5611_idx')],
            },
        ),
    ]
